# pre-commit does not pass deleted files, so both always start, and then ask git what has changed.
- id: agentgen-validate
  name: agentgen validate
  description: Catch agent files that fail to load or lose a restriction.
  entry: agentgen validate --pre-commit
  language: python
  always_run: true
  require_serial: true
- id: agentgen-check
  name: agentgen check
  description: Fail if generated agents are stale, edited or left over.
  entry: agentgen check --pre-commit
  language: python
  always_run: true
  require_serial: true
