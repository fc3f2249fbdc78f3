name: Assize
description: Reviews a pull request with several AI reviewers, and fails on a critical finding.

inputs:
  token:
    description: The token that reads the pull request and posts the review.
    default: ${{ github.token }}
  pull-request:
    description: The pull request's URL. After a push, the default is each open pull request of the branch.
    default: ${{ github.event.pull_request.html_url || github.event.issue.pull_request.html_url }}
  status:
    description: Whether to set the commit status "assize", true or false.
    default: "false"
  config:
    description: The operator's configuration, as YAML text.
    default: ""
  args:
    description: Additional arguments for "assize review", one per line.
    default: ""
  upload-transcript:
    description: >-
      Whether to upload the transcript as an artifact, which every reader of this repository can download. True, false,
      or auto, which uploads it only for a pull request of this repository, and only if this repository is not public.
    default: auto

outputs:
  sarif:
    description: The path of the SARIF report. Empty if Assize was not set up correctly.
    value: ${{ steps.review.outputs.sarif }}
  transcript:
    description: The path of the transcript that "assize explain" reads.
    value: ${{ steps.review.outputs.transcript }}

# Inputs are passed as environment variables and never interpolated into a script, to prevent shell injection.
runs:
  using: composite
  steps:
    - name: Set up Node
      uses: actions/setup-node@v7
      with:
        node-version: 26
        # Otherwise the checkout's package.json can enable the dependency cache.
        package-manager-cache: false
      # setup-node runs `npm --version` and `yarn --version` in its working directory, where a checkout's .yarnrc.yml or
      # version manager configuration would select code to execute. A `uses` step cannot set working-directory.
      env:
        NODE_OPTIONS: --import=data:text/javascript,process.chdir(process.env.RUNNER_TEMP)

    # Installs from this action's source and lock file, outside the checkout so that npm reads none of its files.
    - name: Install Assize
      shell: bash
      working-directory: ${{ runner.temp }}
      run: |
        # setup-node registers these problem matchers, which would turn code quoted in the review into annotations.
        printf '::remove-matcher owner=%s::\n' tsc eslint-stylish eslint-compact
        rm -rf assize
        cp -R "$GITHUB_ACTION_PATH/." assize
        cd assize
        npm ci --omit=dev --ignore-scripts --no-audit --no-fund --loglevel=error

    - name: Review
      id: review
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        INPUT_PULL_REQUEST: ${{ inputs.pull-request }}
        INPUT_STATUS: ${{ inputs.status }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_UPLOAD_TRANSCRIPT: ${{ inputs.upload-transcript }}
      run: |
        exit_with_error() { echo "::error::$1"; exit 2; }
        [[ -n $INPUT_PULL_REQUEST || $GITHUB_EVENT_NAME:$GITHUB_REF == push:refs/heads/* ]] ||
          exit_with_error "This event has no pull request. Use a pull request event or a push to a branch, or set the input pull-request."

        output_directory=$(mktemp -d "$RUNNER_TEMP/assize-run.XXXXXX")
        args=(${INPUT_PULL_REQUEST:+"--mr=$INPUT_PULL_REQUEST"} "--report=markdown=$GITHUB_STEP_SUMMARY" "--report=sarif=$output_directory/assize.sarif")
        case $INPUT_STATUS in
          true | True | TRUE) args+=(--status) ;;
          false | False | FALSE) ;;
          *) exit_with_error "The input status must be true or false." ;;
        esac
        args+=("--report=transcript=$output_directory/transcript.json")
        case $INPUT_UPLOAD_TRANSCRIPT in
          true | True | TRUE) should_upload=true ;;
          false | False | FALSE) should_upload=false ;;
          auto)
            should_upload=$(cd "$RUNNER_TEMP" && node -p 'require(process.env.GITHUB_EVENT_PATH).repository?.private === true') || should_upload=false
            [[ $INPUT_PULL_REQUEST == "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/pull/"* ]] || should_upload=false
            ;;
          *) exit_with_error "The input upload-transcript must be auto, true or false." ;;
        esac
        # Set before the review, so that a cancelled run uploads its transcript too.
        echo "transcript=$output_directory/transcript.json" >> "$GITHUB_OUTPUT"
        [[ $should_upload != true ]] || echo "artifact=assize-transcript-${output_directory##*.}" >> "$GITHUB_OUTPUT"
        if [[ -n $INPUT_CONFIG ]]; then
          printf '%s\n' "$INPUT_CONFIG" > "$output_directory/operator.yml"
          args+=("--config=$output_directory/operator.yml")
        fi
        while read -r arg; do
          [[ -z $arg ]] || args+=("$arg")
        done <<< "${INPUT_ARGS//$'\r'/}"

        # The review quotes the change, and the runner would execute a quoted line that starts with "::" as a command.
        resume_token=$(node -p 'crypto.randomUUID()')
        echo "::stop-commands::$resume_token"
        exit_code=0
        node "$RUNNER_TEMP/assize/bin/assize.js" review "${args[@]}" 2>&1 || exit_code=$?
        [[ $should_upload == true ]] || echo "The transcript is not uploaded. Set upload-transcript to true if every reader of this repository may read it."
        printf '\n::%s::\n' "$resume_token"

        [[ ! -f $output_directory/assize.sarif ]] || echo "sarif=$output_directory/assize.sarif" >> "$GITHUB_OUTPUT"
        exit "$exit_code"

    - name: Upload the transcript
      if: always() && steps.review.outputs.artifact != ''
      uses: actions/upload-artifact@v7
      # A failed upload, as on GitHub Enterprise Server or over the storage quota, must not block a merge.
      continue-on-error: true
      with:
        name: ${{ steps.review.outputs.artifact }}
        path: ${{ steps.review.outputs.transcript }}
