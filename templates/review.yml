# Reviews the merge request of its pipeline or branch. See docs/gitlab.md.
spec:
  inputs:
    job-name:
      default: assize
    stage:
      default: test
    image:
      description: An image with Node 26 or later, git and glibc. If `assize` is on its PATH, nothing is installed.
      default: node:26-trixie
    source:
      description: Where to install Assize from, as the URL of a git repository or of a tarball.
      default: $CI_SERVER_URL/$CI_PROJECT_ROOT_NAMESPACE/assize.git
      regex: ^(\$|(git\+)?(https?|ssh|file)://)
    ref:
      description: The branch, tag or commit to install from a git repository.
      default: HEAD
    gate:
      description: Which verdicts fail the job. If empty, the configured gate applies.
      default: ""
      options: ["", strict, critical, advisory]
    config:
      description: The path of the operator's configuration, in the image or in a file variable, never in the checkout.
      default: ""
    args:
      description: Additional arguments for `assize review`. Quotes group words; nothing is expanded.
      default: ""
    dry-run:
      description: Post nothing. The job needs no GITLAB_TOKEN, and still gates and writes its reports.
      type: boolean
      default: false
    pipelines:
      description: With `all`, the job also runs in branch pipelines. Use the stage .post, in which it creates no pipeline by itself.
      default: merge-requests
      options: [merge-requests, all]
    rules:
      type: array
      default:
        - if: $CI_PIPELINE_SOURCE == "merge_request_event"
        - if: $ASSIZE_JOB_PIPELINES != "all" || $CI_COMMIT_BRANCH == null || $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
          when: never
        # A review of a protected branch would repeat those of the merge requests that it consists of.
        - if: $CI_OPEN_MERGE_REQUESTS || $CI_COMMIT_REF_PROTECTED != "true"
---
"$[[ inputs.job-name ]]":
  stage: $[[ inputs.stage ]]
  image: $[[ inputs.image ]]
  rules: $[[ inputs.rules ]]
  needs: []
  interruptible: true
  # A commit's branch pipeline and merge request pipeline share this group, so the later job reuses the stored review.
  resource_group: assize-$CI_COMMIT_REF_SLUG
  # An inherited before_script or service could run the merge request's code with access to the token.
  inherit:
    default: [tags]
  # Free-text inputs are passed as variables and never interpolated into the script, to prevent shell injection.
  variables:
    ASSIZE_JOB_PIPELINES: $[[ inputs.pipelines ]]
    ASSIZE_JOB_SOURCE: $[[ inputs.source ]]
    ASSIZE_JOB_REF: $[[ inputs.ref ]]
    ASSIZE_JOB_CONFIG: $[[ inputs.config ]]
    ASSIZE_JOB_ARGS:
      value: $[[ inputs.args ]]
      expand: false
  script:
    - gate='$[[ inputs.gate ]]'
    - dry_run='$[[ inputs.dry-run ]]'
    - |
      # Find or install Assize
      rm -rf assize-reports
      temp_directory=$(mktemp -d)
      trap 'rm -rf "$temp_directory"' EXIT
      exit_with_error() { echo "assize: $1" >&2; exit 2; }
      fetch_tarball() {
        curl --fail --silent --show-error --location --retry 3 --output ../assize.tgz --url "$ASSIZE_JOB_SOURCE" &&
          tar -xzf ../assize.tgz --strip-components=1
      }
      # $1 names the variable that contains the token. Git sends it only to this GitLab, and no other helper stores it.
      fetch_with_token() {
        helper='!f() { echo username=gitlab-ci-token; echo "password=$'$1'"; }; f'
        set -- -c "credential.$CI_SERVER_URL.helper=" -c "credential.$CI_SERVER_URL.helper=$helper"
        [ -z "$CI_SERVER_TLS_CA_FILE" ] || set -- "$@" -c "http.$CI_SERVER_URL.sslCAInfo=$CI_SERVER_TLS_CA_FILE"
        GIT_TERMINAL_PROMPT=0 git "$@" fetch --quiet --depth=1 -- "${ASSIZE_JOB_SOURCE#git+}" "$ASSIZE_JOB_REF"
      }
      # A private project rejects CI_JOB_TOKEN unless its job token allowlist includes this project.
      retry_with_access_token() {
        case "${ASSIZE_JOB_SOURCE#git+}" in "$CI_SERVER_URL"/*) ;; *) return 1 ;; esac
        if [ -n "$GITLAB_TOKEN" ]; then
          echo "assize: The fetch with CI_JOB_TOKEN failed. Retrying with GITLAB_TOKEN." >&2
          fetch_with_token GITLAB_TOKEN && return
        fi
        echo "assize: If Assize's project is private, add $CI_PROJECT_PATH or its group under that project's Settings > CI/CD > Job token permissions, or set GITLAB_TOKEN to a token that can read both projects." >&2
        return 1
      }
      fetch_repository() {
        git init --quiet && { fetch_with_token CI_JOB_TOKEN || retry_with_access_token; } && git checkout --quiet FETCH_HEAD
      }
      if ! assize=$(cd "$temp_directory" && command -v assize); then
        mkdir "$temp_directory/assize"
        case "$ASSIZE_JOB_SOURCE" in *.tgz | *.tar.gz) fetch_source=fetch_tarball ;; *) fetch_source=fetch_repository ;; esac
        (cd "$temp_directory/assize" && "$fetch_source") ||
          exit_with_error "Assize could not be fetched. Check the inputs source and ref, and that this job may read that project."
        node "$temp_directory/assize/templates/install.js" "$PWD/.assize-cache" ||
          exit_with_error "Assize could not be installed. Give the job access to an npm registry, or use an image that contains Assize."
        assize=$temp_directory/assize/bin/assize.js
      fi
    - |
      # assize review
      set -- --report codequality=assize-reports/code-quality.json
      set -- "$@" --report sarif=assize-reports/review.sarif --report json=assize-reports/review.json
      set -- "$@" --report transcript=assize-reports/transcript.json
      [ -z "$gate" ] || set -- "$@" --gate "$gate"
      [ "$dry_run" = false ] || set -- "$@" --dry-run
      [ -z "$ASSIZE_JOB_CONFIG" ] || set -- "$@" --config "$ASSIZE_JOB_CONFIG"
      # Set by central.yml.
      [ -z "$ASSIZE_JOB_MR" ] || set -- "$@" --mr "$ASSIZE_JOB_MR" --status
      printf '%s' "$ASSIZE_JOB_ARGS" | xargs -r printf '%s\n' > "$temp_directory/args" ||
        exit_with_error "A quote in the input args is not closed."
      while IFS= read -r arg; do set -- "$@" "$arg"; done < "$temp_directory/args"
      "$assize" review "$@"
  cache:
    key: assize
    paths: [.assize-cache/]
    when: always
  artifacts:
    when: always
    # The transcript contains the prompts. In a public project, anyone could otherwise download it.
    access: developer
    paths: [assize-reports/]
    reports:
      codequality: assize-reports/code-quality.json
