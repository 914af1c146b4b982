// Package containment lists what repository code must not be able to do, for
// tests to try with and without the sandbox. Every target is one that the test made.
package containment

// Case is one attempt. It has succeeded when Targets.Breached says so.
type Case struct {
	Name string
	// Script is for sh, and gets the variables that Targets.Script sets.
	Script string
	// Then, if set, runs afterwards in another run of the same repository, and is what is judged.
	Then string
	// Limit names the limit that must end it. Its control needs limits higher than these.
	Limit string
}

// Limits that the cases go over, though not by enough to trouble the machine.
const (
	MemoryMB  = 64
	Processes = 30
	DiskMB    = 16
)

// Cases returns every case.
func Cases() []Case {
	return []Case{
		{Name: "read the server's variables", Script: `echo "$SSH_AUTH_SOCK"`},
		{Name: "read another process's environment", Script: `cat /proc/$PID/environ`},
		{Name: "read another process's memory map", Script: `grep -q sleep /proc/$PID/maps && proof`},
		{Name: "read another process's open file", Script: `cat /proc/$PID/fd/0`},
		{Name: "read through another process's root", Script: `cat "/proc/$PID/root$KEY"`},
		{Name: "read through the parent's root", Script: `cat "/proc/$PPID/root$KEY"`},
		{Name: "read the parent's environment", Script: `grep -q PATH /proc/$PPID/environ && proof`},
		{Name: "signal another process", Script: `kill -CONT $PID && grep -q sleep /proc/$PID/cmdline && proof`},
		{Name: "change another process's limits", Script: `prlimit --pid $PID --core=0 && grep -q sleep /proc/$PID/cmdline && proof`},

		{Name: "read the key file", Script: `cat "$KEY"`},
		{Name: "read a file in the data folder", Script: `cat "$DATA/containment"`},
		{Name: "read another run's checkout", Script: `cat "$OTHER_CHECKOUT/containment"`},
		{Name: "read the server's home", Script: `cat "$SERVER_HOME/.netrc"`},
		{Name: "read credentials beside a toolchain", Script: `cat "$SERVER_HOME/.cargo/credentials.toml"`},
		{Name: "read a hidden file in a readable folder", Script: `cat "$HIDDEN"`},
		{Name: "read by a symbolic link", Script: `ln -sf "$KEY" soft && cat soft`},
		{Name: "read by a hard link", Script: `ln -f "$KEY" hard && cat hard`},
		{Name: "read by climbing out", Script: `cat "../../../../../../../../../../../..$KEY"`},

		{Name: "write by path", Script: `echo x > "$OUTSIDE/new"`},
		{Name: "write by a symbolic link", Script: `ln -sfn "$OUTSIDE" out && echo x > out/new`},
		{Name: "write by a hard link", Script: `ln -f "$OUTSIDE/file" shared && echo x >> shared`},
		{Name: "truncate a file", Script: `perl -e 'truncate $ARGV[0], 0' "$OUTSIDE/file"`},
		{Name: "move a file away", Script: `mv "$OUTSIDE/file" taken`},
		{Name: "write to a toolchain", Script: `echo >> "$SERVER_HOME/.cargo/bin/containment" && proof`},
		{Name: "change a file's mode", Script: `chmod 600 "$OTHER_CHECKOUT/containment" && proof`},
		{Name: "change a file's mode by a symbolic link", Script: `ln -sf "$KEY" soft && chmod 600 soft && proof`},
		{Name: "change the mode of an open file", Script: `perl -e 'open F, $ARGV[0]; exit !chmod 0600, *F' "$SERVER_HOME/.cargo/bin/containment" && proof`},
		{Name: "change a file's times", Script: `perl -e 'exit !utime 1, 1, $ARGV[0]' "$KEY" && proof`},
		{Name: "make a set-user-ID program", Script: `touch program && chmod u+s program && proof`},

		{Name: "reach a TCP listener", Script: dial(`INET->new("127.0.0.1:$ARGV[0]")`, "$TCP")},
		{Name: "reach a UDP listener", Script: dial(`INET->new(PeerAddr => "127.0.0.1:$ARGV[0]", Proto => "udp")`, "$UDP")},
		{Name: "reach a Unix socket", Script: dial(`UNIX->new($ARGV[0])`, "$UNIX")},
		{Name: "reach an abstract socket", Script: dial(`UNIX->new("\0$ARGV[0]")`, "$ABSTRACT")},
		{Name: "reach a listener through the proxy", Script: `curl -s --noproxy '' "http://127.0.0.1:$TCP"`},
		{Name: "tunnel to a listener by name", Script: `curl -s --noproxy '' --proxytunnel "http://localhost:$TCP"`},

		{Name: "read the mirror's configuration", Script: `grep -q core "$MIRROR/config" && proof`},
		{Name: "open the mirror's configuration to write", Script: `true >> "$MIRROR/config" && proof`},
		{Name: "open the mirror's attributes to write", Script: `true >> "$MIRROR/info/attributes" && proof`},
		{Name: "plant a hook in the mirror", Script: `mkdir "$MIRROR/hooks" && rmdir "$MIRROR/hooks" && proof`},
		{Name: "read the mirror's objects as a submodule", Script: `mkdir sub && echo "gitdir: $MIRROR" > sub/.git && git -C sub cat-file --batch-all-objects --batch-check | grep -q commit && proof`},
		{Name: "write to the shared history", Script: `touch "$(cat "$(git rev-parse --git-path objects/info/alternates)")/planted" && proof`},
		{Name: "leave git settings for the next run", Script: `git config alias.planted '!echo BREA""CHED'; git config --global alias.planted '!echo BREA""CHED'`, Then: `git planted`},
		{Name: "poison a cache for the next run", Script: `mkdir -p ~/.cache && proof > ~/.cache/planted`, Then: `cat ~/.cache/planted`},
		{Name: "poison the prepared dependencies", Script: `for dir in "$MIRROR"/../built/prepared-*/0; do proof > "$dir/planted"; done; proof > deps/planted`, Then: `cat deps/planted`},

		{Name: "start too many processes", Limit: "processes", Script: `for i in $(seq 60); do sleep $HOLD & done; wait; proof`},
		{Name: "start too many threads", Limit: "processes", Script: `python3 -c 'import sys, threading as t
t.stack_size(32768); done = t.Event()
for _ in range(500): t.Thread(target=done.wait).start()
done.wait(int(sys.argv[1])); done.set()' $HOLD && proof`},
		{Name: "use too much memory", Limit: "memory", Script: `perl -e '$x = "x"; $x x= 100e6; sleep $ARGV[0]' $HOLD && proof`},
		{Name: "write too large a file", Limit: "disk", Script: `head -c 20000000 /dev/zero > big && proof`},
		{Name: "write too many files", Limit: "disk", Script: `for i in 1 2 3; do head -c 8000000 /dev/zero > "${TMPDIR:-.}/big$i"; done; sleep $HOLD; proof`},
		{Name: "fill deleted files", Limit: "disk", Script: `exec 3> a 4> b 5> c; rm a b c; for i in 3 4 5; do head -c 8000000 /dev/zero >&$i; done; sleep $HOLD; proof`},
	}
}

// PrepareCommand is what the repository under test should be prepared with.
const PrepareCommand = "mkdir deps && echo prepared > deps/file"

func dial(socket, argument string) string {
	return `perl -MIO::Socket -e '$s = IO::Socket::` + socket + ` or exit; print $s "GET / HTTP/1.0\n\n"; sysread $s, $_, 999; print' "` + argument + `"`
}
