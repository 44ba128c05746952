# The overnight jobs
version: 2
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
    goal: Every page loads without an error
