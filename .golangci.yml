version: "2"

run:
  build-tags: [long]
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - misspell
    - nilnesserr
    - nolintlint
    - unconvert
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # Code that must know whether its writes arrived checks Sync or Close itself.
      - linters: [errcheck]
        text: 'Error return value of `.*Close` is not checked'
      # Nothing can be done about scratch files that will not go away.
      - linters: [errcheck]
        text: 'Error return value of `os\.Remove(All)?` is not checked'
        source: '^\s*defer '

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
