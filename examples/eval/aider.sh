#!/bin/sh
# Runs aider on a task, for comparison: score.py everyday-8 -- /path/to/aider.sh http://127.0.0.1:8080/v1 {prompt}
# It gets the model's real window and no thinking, and its own files stay out of the project.
set -eu
own=$(mktemp -d)
trap 'rm -rf "$own" .aider*' EXIT
echo '{"openai/local": {"max_input_tokens": 8192, "max_output_tokens": 2048, "litellm_provider": "openai",
    "mode": "chat"}}' > "$own/metadata.json"
echo '[{"name": "openai/local", "edit_format": "whole", "use_repo_map": true,
    "extra_params": {"extra_body": {"chat_template_kwargs": {"enable_thinking": false}}}}]' > "$own/settings.yml"
echo '.aider*' >> .git/info/exclude
OPENAI_API_BASE=$1 OPENAI_API_KEY=none LITELLM_LOCAL_MODEL_COST_MAP=True aider --model openai/local \
    --model-metadata-file "$own/metadata.json" --model-settings-file "$own/settings.yml" --yes-always \
    --no-auto-commits --no-gitignore --no-analytics --no-check-update --no-show-release-notes \
    --no-show-model-warnings --no-detect-urls --no-pretty --message "$2"
