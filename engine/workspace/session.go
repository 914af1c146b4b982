package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/snodo-bot/snodo-bot/engine/sandbox"
	"github.com/snodo-bot/snodo-bot/engine/sandbox/egress"
	"github.com/snodo-bot/snodo-bot/extensions"
)

// everyTurn is taken by a command that must run alone.
const everyTurn = 1 << 20

// session is a checkout's sandbox and its proxy.
type session struct {
	checkout *Checkout
	env      *Environment
	spec     sandbox.Spec
	state    *prepared
	history  *built
	box      *sandbox.Box
	proxy    *egress.Proxy
	alive    context.Context
	cancel   context.CancelFunc
	turns    *semaphore.Weighted
	// variables are given to every command, and fetchVariables to those that fetch.
	variables, fetchVariables []string
	lastRefused               atomic.Pointer[string]
	// reached is what the last fetch did.
	reached []string

	mu        sync.Mutex
	installed installed
}

// startSession takes over state.
func (c *Checkout) startSession(ctx context.Context, env *Environment, state *prepared) (_ *session, err error) {
	s := &session{checkout: c, env: env, state: state, turns: semaphore.NewWeighted(everyTurn), installed: installed{digest: state.Digest}}
	s.alive, s.cancel = context.WithCancel(context.Background())
	s.spec = sandbox.Spec{Scratch: filepath.Join(c.slot.dir, "sandbox"), Layers: map[string]string{}}
	defer func() {
		if err != nil {
			_ = s.end()
		}
	}()
	if s.spec.Policy, err = env.policy(); err != nil {
		return nil, err
	}
	s.spec.Policy.Hidden = append(slices.Clone(s.spec.Policy.Hidden), c.repo.manager.dir)
	// Landlock and the check of layers go by real paths.
	if s.spec.Dir, err = filepath.EvalSymlinks(c.Dir()); err != nil {
		return nil, err
	}
	if err := errors.Join(removeAll(s.spec.Scratch), os.MkdirAll(s.stateFile(""), 0o700)); err != nil {
		return nil, err
	}
	// A change that commits such a folder does not get to replace the test runner with it.
	if _, err := c.root.Lstat(".venv"); err != nil {
		s.spec.Programs = ".venv/bin"
	}
	s.placeLayers()
	s.proxy = egress.New(egress.System(), func(host string) {
		s.lastRefused.Store(&host)
		env.note(refusal(host))
	})
	if err := errors.Join(s.showHistory(ctx), s.trustRelay()); err != nil {
		return nil, err
	}
	if s.box, err = sandbox.Start(s.spec); err != nil {
		return nil, err
	}
	return s, s.openProxy()
}

func (s *session) stateFile(name string) string {
	return filepath.Join(s.spec.Scratch, sandbox.StateDir, name)
}

func (s *session) stateFileInside(name string) string {
	return filepath.Join(s.spec.Inside().Scratch, sandbox.StateDir, name)
}

// trustRelay lets preparation accept the proxy in place of the private sources.
func (s *session) trustRelay() error {
	policy := s.spec.Policy
	if len(policy.Private) == 0 || policy.Tier != sandbox.Full {
		return nil
	}
	bundle, err := s.proxy.Impersonate(policy.Private)
	if err != nil {
		return err
	}
	system := cmp.Or(os.Getenv("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt")
	for _, name := range []string{system, "/etc/pki/tls/certs/ca-bundle.crt", os.Getenv("NODE_EXTRA_CA_CERTS")} {
		authorities, _ := os.ReadFile(name)
		bundle = slices.Concat(bundle, []byte("\n"), authorities)
	}
	for _, name := range sandbox.CertificateVariables() {
		s.fetchVariables = append(s.fetchVariables, name+"="+s.stateFileInside("ca.pem"))
	}
	if !slices.ContainsFunc(policy.Env, func(v string) bool { return strings.HasPrefix(v, "GOPRIVATE=") }) {
		var modules []string
		for _, source := range policy.Private {
			modules = append(modules, source.Path())
		}
		s.fetchVariables = append(s.fetchVariables, "GOPRIVATE="+strings.Join(modules, ","))
	}
	return os.WriteFile(s.stateFile("ca.pem"), bundle, 0o600)
}

func (s *session) openProxy() error {
	policy := s.spec.Policy
	if policy.Tier != sandbox.Full {
		return nil
	}
	s.proxy.Allow(egress.Rules{Named: policy.Egress})
	for port, address := range (egress.Rules{Named: policy.Egress, Private: policy.Private}).Loopback() {
		listener, err := s.box.Listen(port)
		if err != nil {
			return err
		}
		go s.proxy.Forward(s.alive, listener, address)
	}
	listener, err := s.box.Listen("0")
	if err != nil {
		return err
	}
	go egress.Serve(s.alive, listener, s.proxy)
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"} {
		s.variables = append(s.variables, name+"=http://"+listener.Addr().String())
	}
	const own = "localhost,127.0.0.1,::1"
	s.variables = append(s.variables, "NO_PROXY="+own, "no_proxy="+own)
	s.fetchVariables = append(s.fetchVariables, fmt.Sprintf( // Java reads none of those
		"JAVA_TOOL_OPTIONS=-Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort=%d -Daether.connector.http.useSystemProperties=true", listener.Addr().(*net.TCPAddr).Port))
	return nil
}

// run tells a command that failed of a host that it was refused, since programs seldom say.
func (s *session) run(ctx context.Context, command extensions.Command, advice string) (extensions.Exit, error) {
	command.Env = slices.Concat(s.variables, command.Env)
	exit, err := s.box.Run(ctx, command)
	if host := s.lastRefused.Swap(nil); host != nil && exit.Code != 0 {
		exit.Output += "\n" + refusal(*host) + advice + "\n"
	}
	return exit, err
}

// fetch runs a command under wider rules. It runs alone, so that no other process has their use.
func (s *session) fetch(ctx context.Context, command extensions.Command, rules egress.Rules) (extensions.Exit, error) {
	if err := s.turns.Acquire(ctx, everyTurn); err != nil {
		return extensions.Exit{}, err
	}
	defer s.turns.Release(everyTurn)
	if err := s.box.EndAll(); err != nil {
		return extensions.Exit{}, err
	}
	command.Env = slices.Concat(s.fetchVariables, command.Env)
	s.proxy.Allow(rules)
	exit, err := s.run(ctx, command, "")
	err = cmp.Or(err, s.box.EndAll())
	s.reached = s.proxy.Allow(egress.Rules{Named: s.spec.Policy.Egress})
	if err == nil && exit.Code != 0 && s.spec.Policy.Tier == sandbox.Basic {
		err = fmt.Errorf("%w. Fetching dependencies failed:\n%s", sandbox.ErrNoSockets, lastLines(exit.Output))
	}
	return exit, err
}

func (s *session) end() error {
	if s.cancel(); s.box != nil {
		s.box.Close()
	}
	defer s.state.built.release()
	defer s.history.release()
	s.removeLayers()
	return removeAll(s.spec.Scratch)
}
