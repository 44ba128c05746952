# The overnight jobs
version: 1
folders:
  - /srv
repositories:
  - path: /srv/api
    name: billing
    args: [--max-time, 600]
    prompt: |
      Fix the tests.
      Then stop.
  - path: /srv/web
