name: Paceline
description: Find the commit that made an ML workload slower.
branding:
  icon: trending-down
  color: blue

inputs:
  command:
    description: What follows `paceline`, such as `nightly` or `compare`. It is split like a shell's words, but never run by one.
    required: true
  extras:
    description: The extras to install, such as `cnn,audio`.
    default: ""
  token:
    description: For `nightly`, `publish` and `comment`. Never give one to a step that runs a pull request's code.
    default: ""

runs:
  using: composite
  steps:
    - name: Install Paceline
      shell: bash
      env:
        EXTRAS: ${{ inputs.extras }}
      run: command -v paceline || pip install "$GITHUB_ACTION_PATH${EXTRAS:+[$EXTRAS]}"
    - name: Run Paceline
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: |
        code=0
        python -I -c 'import os, shlex; os.execvp("paceline", ["paceline", *shlex.split(os.environ["COMMAND"])])' || code=$?
        if [[ "$COMMAND" == compare* && "$code" != 2 ]]; then paceline comment; fi
        if [ "$code" = 4 ]; then echo "::warning::Paceline has no clean verdict"; else exit "$code"; fi
