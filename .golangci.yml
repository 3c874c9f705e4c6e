version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  exclusions:
    presets:
      # Closing what was only read, and printing to a terminal.
      - std-error-handling

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
