package registrytest

// Project depends on "first". Its test prints that, and after Add, TestAdded prints "second".
type Project struct {
	Tool                 string
	Files                map[string]string
	Test, Add, TestAdded string
}

// Projects has one for each package manager.
func (r *Registry) Projects() []Project {
	const packageJSON = `{"name":"app","scripts":{"test":"node -p \"require('first')\""},"dependencies":{"first":"1.0.0"}}`
	return []Project{
		{"go", map[string]string{
			"go.mod": "module app\n\ngo 1.21\n\nrequire corp.test/first v1.0.0\n", "go.sum": goSum("first"),
			"app_test.go": "package app\n\nimport (\n\"testing\"\n\"corp.test/first\"\n)\n\nfunc TestName(t *testing.T) { t.Log(first.Name) }\n",
		}, `go test -v -x ./... 2>/tmp/steps && ! grep 'compile.* -p testing ' /tmp/steps`, "go get corp.test/second", "go list corp.test/second"},
		{"npm", map[string]string{"package.json": packageJSON}, "npm test --silent", "npm install second", `node -p "require('second')"`},
		{"pnpm", map[string]string{
			"package.json": packageJSON,
			"pnpm-lock.yaml": "lockfileVersion: '9.0'\nsettings: {autoInstallPeers: true, excludeLinksFromLockfile: false}\n" +
				"importers: {.: {dependencies: {first: {specifier: 1.0.0, version: 1.0.0}}}}\n" +
				"packages: {first@1.0.0: {resolution: {integrity: " + r.integrity("first") + "}}}\nsnapshots: {first@1.0.0: {}}\n",
		}, "pnpm --silent test", "pnpm add second", `node -p "require('second')"`},
		{"uv", map[string]string{
			"pyproject.toml": "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.8'\ndependencies = ['first']\n",
		}, "first && uv run first", "uv add second", "uv run second"},
	}
}

// Settings keep every tool to the mock.
func (r *Registry) Settings() []string {
	return []string{
		"GOPROXY=" + r.URL + "/go", "GOSUMDB=off", "GOTOOLCHAIN=local",
		"npm_config_registry=" + r.URL + "/npm/", "npm_config_audit=false", "npm_config_update_notifier=false", "npm_config_fetch_retries=0",
		"UV_DEFAULT_INDEX=" + r.URL + "/pypi", "UV_PYTHON_DOWNLOADS=never",
	}
}
