# The bot reviews change requests and writes no code: no mode holds edit.
# Run `snodo-bot check` after editing.
protocol_id: review-only
name: Review only
initial_mode: review
disagreement_policy: unanimous

modes:
  - mode_id: review
    name: Review
    tools: [review]
    validators: [tests, tests_prove_change, no_defects, security]

validators:
  - validator_id: tests
    validator_type: quality
    evaluation_phase: post_execute
    tooling:
      test_command: "" # when empty, it is detected on each run

  # Do the new tests fail on the old code? Capped at pass, it only informs.
  - validator_id: tests_prove_change
    validator_type: tests_prove_change
    evaluation_phase: post_execute
    severity_cap: pass

  - validator_id: no_defects
    validator_type: llm
    evaluation_phase: post_execute
    severity_cap: warn
    tools: [read_file, read_file_lines, list_files]
    criteria:
      - The changed lines bring in no bug or security hole that you can point to. Taste is no finding.

  - validator_id: security
    validator_type: security
    evaluation_phase: post_execute
    severity_cap: warn
    tools: [read_file, read_file_lines, list_files]
    criteria:
      - Untrusted input reaches no query, command, path or page unchecked.
      - No check of identity or permission is removed or weakened.

global_constraints:
  - constraint_id: no_secrets
    description: The change adds no credentials.
    predicate: no_secrets_in_diff

metadata:
  bot:
    review_mode: review
