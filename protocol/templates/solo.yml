# For one maintainer: few checks, no reviews, and a change that passes is merged.
# A server merges unasked only where its operator allows that.
# Run `snodo-bot check` after editing.
protocol_id: solo
name: Solo
initial_mode: build
disagreement_policy: unanimous

modes:
  - mode_id: build
    name: Build
    tools: [edit, test, merge]
    validators: [clear_task, tests, does_the_task]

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

  - validator_id: does_the_task
    validator_type: acceptance
    evaluation_phase: post_execute
    severity_cap: warn
    criteria:
      - The change does what the task asks, and weakens no test to get there.

global_constraints:
  - constraint_id: no_secrets
    description: The change adds no credentials.
    predicate: no_secrets_in_diff

execution:
  delivery: local_merge
  max_recovery_depth: 3 # fix attempts after failed tests or a judge's objection

# Files that the bot must leave alone. .snodo/ and CI configuration always are.
protected_paths: []
