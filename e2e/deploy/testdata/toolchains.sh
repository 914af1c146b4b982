# Has the bot detect and run each language's tests: they must fail on a wrong answer and pass on the right one.
git config --global user.name Person
git config --global user.email person@example.com

review() {
	cd "$(mktemp -d)"
	git init -q
	mkdir .snodo
	cat >.snodo/protocol.yml <<-YAML
		protocol_id: tests
		name: Tests
		initial_mode: build
		modes: [{mode_id: build, name: Build, tools: [edit, test], validators: [tests]}]
		validators: [{validator_id: tests, validator_type: quality, evaluation_phase: post_execute}]
	YAML
	"$1"
	git add -A
	git commit -qm Begin
	git tag base
	for answer in 41 42; do
		printf $answer >answer
		git add answer
		git commit -qm "Answer $answer"
		snodo-bot validate --base base && passed=42 || passed=41
		[ $passed = $answer ] || { echo "$1: the wrong verdict on $answer"; exit 1; }
	done
}

in_go() {
	printf 'module app\n\ngo 1.26\n' >go.mod
	echo 'package app; import ("os"; "testing"); func Test(t *testing.T) { if b, _ := os.ReadFile("answer"); string(b) != "42" { t.Fail() } }' >app_test.go
}

in_node() {
	echo '{"scripts": {"test": "grep -qx 42 answer && pnpm --version && yarn --version"}}' >package.json
	echo offline=true >.npmrc
}

in_python() {
	touch setup.py
	echo 'def test() -> None: assert open("answer").read() == "42"' >test_app.py
}

review in_go
review in_node
review in_python
uv --version
python -m venv "$(mktemp -d)"
