# The rules for changes that snodo-bot makes and reviews in its own repository.
protocol_id: snodo-bot
name: snodo-bot
initial_mode: build
disagreement_policy: unanimous

modes:
  - mode_id: build
    name: Build
    tools: [edit, test]
    validators: [clear_task, tests, tests_prove_change, does_the_task, house_style]

  - mode_id: review
    name: Review
    tools: [review, merge]
    validators: [trust]

validators:
  - validator_id: clear_task
    validator_type: planning
    judges_spec: true
    severity_cap: warn
    criteria:
      - A developer who can read the repository could tell what outcome is wanted.

  # The other packages' tests start sandboxes of their own, so .ci/run has them.
  - validator_id: tests
    validator_type: quality
    evaluation_phase: post_execute
    tooling:
      timeout: 1200
      test_command: go vet ./... && go test ./protocol/... ./webhook/... ./extensions/predicates/... ./extensions/project/... ./extensions/secrets/...

  - validator_id: tests_prove_change
    validator_type: tests_prove_change
    evaluation_phase: post_execute
    severity_cap: pass

  - validator_id: does_the_task
    validator_type: acceptance
    evaluation_phase: post_execute
    severity_cap: warn
    criteria:
      - The change does what the task asks, and weakens no test to get there.

  - validator_id: house_style
    validator_type: conventions
    evaluation_phase: post_execute
    severity_cap: warn
    criteria:
      - The change holds no unrelated rewrite, speculative option or package-level mutable state.
      - An error that a user reads says what is wrong and what to do.

  - validator_id: trust
    validator_type: security
    evaluation_phase: post_execute
    tools: [read_file, read_file_lines, list_files]
    criteria:
      - The change keeps every promise in docs/security.md, and any doubt in it fails closed.

global_constraints:
  - constraint_id: no_secrets
    description: The change adds no credentials.
    predicate: no_secrets_in_diff

execution:
  delivery: change_request
  prepare_command: go mod download

protected_paths: [.ci, LICENSE, SECURITY.md]
