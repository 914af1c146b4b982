# For code where mistakes are costly. A judge capped at blocker sends the change
# back to the coder, and nobody can sign its objection away.
# Run `snodo-bot check` after editing.
protocol_id: strict
name: Strict
initial_mode: build
disagreement_policy: unanimous

modes:
  - mode_id: build
    name: Build
    tools: [edit, test]
    validators: [clear_task, tests, tests_prove_change, does_the_task, minimal_diff, no_defects, security]

  # Change requests face these validators and the build mode's post_execute ones.
  - mode_id: review
    name: Review
    tools: [review, merge]
    validators: [no_defects, security]

validators:
  - validator_id: clear_task
    validator_type: planning
    judges_spec: true
    severity_cap: warn
    criteria:
      - >-
        A developer who can read the repository could tell what outcome is wanted.
        One line that names a symptom or a goal is enough: it needs no steps, file
        names or acceptance criteria. Object only if the goal would have to be guessed.

  - validator_id: tests
    validator_type: quality
    evaluation_phase: post_execute
    tooling:
      test_command: "" # when empty, it is detected on each run

  # Do the new tests fail on the old code? If not, a person must sign.
  - validator_id: tests_prove_change
    validator_type: tests_prove_change
    evaluation_phase: post_execute
    severity_cap: warn

  - validator_id: does_the_task
    validator_type: acceptance
    evaluation_phase: post_execute
    severity_cap: blocker
    criteria:
      - The change does what the task asks, and weakens no test to get there.

  - validator_id: minimal_diff
    validator_type: conventions
    evaluation_phase: post_execute
    severity_cap: warn
    criteria:
      - The change holds no unrelated rewrite, reformatting or dependency. Tests and docs for the task are related.

  - validator_id: no_defects
    validator_type: llm
    evaluation_phase: post_execute
    severity_cap: blocker
    tools: [read_file, read_file_lines, list_files]
    criteria:
      - The changed lines bring in no bug or security hole that you can point to. Taste is no finding.

  - validator_id: security
    validator_type: security
    evaluation_phase: post_execute
    severity_cap: blocker
    tools: [read_file, read_file_lines, list_files]
    criteria:
      - Untrusted input reaches no query, command, path or page unchecked.
      - No check of identity or permission is removed or weakened.

global_constraints:
  - constraint_id: no_secrets
    description: The change adds no credentials.
    predicate: no_secrets_in_diff

  - constraint_id: tests_exist
    description: Every changed source file has a test.
    predicate: tests_exist_for_modified

execution:
  delivery: change_request
  max_recovery_depth: 3 # fix attempts after failed tests or a judge's objection

# Files that the bot must leave alone. .snodo/ and CI configuration always are.
protected_paths: ["**/CODEOWNERS"]
