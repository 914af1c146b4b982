// Package registrytest is a package registry on loopback, with small projects that depend on it.
package registrytest

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// Token is what a private registry asks for.
const Token = "read-only-registry-token"

// Registry serves the packages "first" and "second" to Go, npm and Python. Each gives its own name.
type Registry struct {
	*httptest.Server
	files    map[string][]byte
	Requests atomic.Int64
}

// New makes a private one speak TLS and ask for Token.
func New(t *testing.T, private bool) *Registry {
	r := &Registry{files: map[string][]byte{}}
	r.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.Requests.Add(1)
		switch content, found := r.files[request.URL.Path]; {
		case private && request.Header.Get("Authorization") != "Bearer "+Token:
			w.WriteHeader(http.StatusUnauthorized)
		case !found:
			http.NotFound(w, request)
		default:
			_, _ = w.Write(content)
		}
	}))
	if private {
		StartTrusted(t, r.Server)
	} else {
		r.Start()
		t.Cleanup(r.Close)
	}
	for _, name := range []string{"first", "second"} {
		r.addGo(name)
		r.addNode(name)
		r.addPython(name)
	}
	return r
}

// StartTrusted makes the server's certificate the operator's authority. Go reads
// that once, which will do because all test servers share it.
func StartTrusted(t *testing.T, server *httptest.Server) {
	server.StartTLS()
	t.Cleanup(server.Close)
	authority := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	t.Setenv("SSL_CERT_FILE", authority)
}

func goModule(name string) (files map[string]string) {
	prefix := "corp.test/" + name + "@v1.0.0/"
	return map[string]string{
		prefix + "go.mod": "module corp.test/" + name + "\n",
		prefix + "lib.go": fmt.Sprintf("package %s\n\nconst Name = %[1]q\n", name),
	}
}

func goSum(name string) string {
	hash := func(files map[string]string) string {
		sum := sha256.New()
		for _, file := range slices.Sorted(maps.Keys(files)) {
			fmt.Fprintf(sum, "%x  %s\n", sha256.Sum256([]byte(files[file])), file)
		}
		return base64.StdEncoding.EncodeToString(sum.Sum(nil))
	}
	return fmt.Sprintf("corp.test/%s v1.0.0 h1:%s\ncorp.test/%[1]s v1.0.0/go.mod h1:%[3]s\n",
		name, hash(goModule(name)), hash(map[string]string{"go.mod": "module corp.test/" + name + "\n"}))
}

func (r *Registry) addGo(name string) {
	at := "/go/corp.test/" + name + "/@v/"
	r.files[at+"list"] = []byte("v1.0.0\n")
	r.files[at+"v1.0.0.info"] = []byte(`{"Version":"v1.0.0"}`)
	r.files[at+"v1.0.0.mod"] = []byte("module corp.test/" + name + "\n")
	r.files[at+"v1.0.0.zip"] = zipped(goModule(name))
}

func (r *Registry) addNode(name string) {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	for file, content := range map[string]string{
		"package.json": fmt.Sprintf(`{"name":%q,"version":"1.0.0"}`, name), "index.js": fmt.Sprintf("module.exports = %q", name),
	} {
		_ = archive.WriteHeader(&tar.Header{Name: "package/" + file, Mode: 0o644, Size: int64(len(content))})
		_, _ = archive.Write([]byte(content))
	}
	archive.Close()
	compressed.Close()
	r.files[tarball(name)] = packed.Bytes()
	r.files["/npm/"+name] = fmt.Appendf(nil, `{"name":%q,"dist-tags":{"latest":"1.0.0"},
		"versions":{"1.0.0":{"name":%[1]q,"version":"1.0.0","dist":{"tarball":%q,"integrity":%q}}}}`, name, r.URL+tarball(name), r.integrity(name))
}

func tarball(name string) string { return fmt.Sprintf("/npm/%s/-/%[1]s-1.0.0.tgz", name) }

func (r *Registry) integrity(name string) string {
	sum := sha512.Sum512(r.files[tarball(name)])
	return "sha512-" + base64.StdEncoding.EncodeToString(sum[:])
}

func (r *Registry) addPython(name string) {
	wheel, info := name+"-1.0.0-py3-none-any.whl", name+"-1.0.0.dist-info/"
	r.files["/pypi/"+name+"/"] = fmt.Appendf(nil, `<!DOCTYPE html><a href=%q>%[1]s</a>`, wheel)
	r.files["/pypi/"+name+"/"+wheel] = zipped(map[string]string{
		name + ".py":              fmt.Sprintf("NAME: str = %q\n\n\ndef main() -> None:\n    print(NAME)\n", name),
		info + "METADATA":         "Metadata-Version: 2.1\nName: " + name + "\nVersion: 1.0.0\n",
		info + "WHEEL":            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		info + "entry_points.txt": fmt.Sprintf("[console_scripts]\n%s = %[1]s:main\n", name),
		info + "RECORD":           "",
	})
}

func zipped(files map[string]string) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, content := range files {
		file, _ := archive.Create(name)
		_, _ = file.Write([]byte(content))
	}
	archive.Close()
	return packed.Bytes()
}
