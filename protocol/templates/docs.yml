# The bot writes documentation and may change nothing else.
# Run `snodo-bot check` after editing.
protocol_id: docs
name: Documentation
initial_mode: write
disagreement_policy: unanimous

modes:
  - mode_id: write
    name: Write
    tools: [edit, test]
    validators: [clear_task, tests, does_the_task, accurate]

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

  - validator_id: accurate
    validator_type: conventions
    evaluation_phase: post_execute
    severity_cap: warn
    tools: [read_file, read_file_lines, list_files]
    criteria:
      - What the text says of the code is true. Read the code to check.
      - Links to files in the repository lead to files that exist.

global_constraints:
  - constraint_id: no_secrets
    description: The change adds no credentials.
    predicate: no_secrets_in_diff

  - constraint_id: docs_only
    description: Only documentation changes.
    predicate: files_in_scope
    params:
      scope_paths: ["docs/**", "doc/**", "*.md", "*.mdx", "*.rst", "*.adoc"]

execution:
  delivery: change_request
  max_recovery_depth: 3 # fix attempts after failed tests or a judge's objection

# Files that the bot must leave alone. .snodo/ and CI configuration always are.
protected_paths: []
