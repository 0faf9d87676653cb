# shellcheck shell=bash
# Real engines with the smallest real models, and a voice to dictate with.
apt_install espeak-ng procps
llama_version=$(sed -n 's/^llama_release=b//p' examples/quickstart.sh)
conda_install "llama-$llama_version" "llama.cpp=$llama_version=cpu*"
conda_install ollama 'ollama=0.24.0=cpu*'
conda_install whisper whisper.cpp=1.8.3
pip_install gguf==0.19.0 huggingface_hub safetensors
export REAL_MODELS=$CI_TOOLS/models
mkdir -p "$REAL_MODELS"
# The other tests must not find these programs on PATH.
ln -sf "$CI_TOOLS/llama-$llama_version/bin/llama-server" "$CI_TOOLS/ollama/bin/ollama" \
    "$CI_TOOLS/whisper/bin/whisper-server" "$REAL_MODELS"

# convert SCRIPT MODEL OUTPUT EXTRA_FILE...
# Files go by name: a pattern needs the model's file list, which a mirror of the hub may not serve.
convert() {
    local script=$1 model=$2 output=$REAL_MODELS/$3 file
    shift 3
    [ ! -f "$output" ] || return 0
    for file in config.json model.safetensors "$@"; do
        hf download --quiet "$model" "$file" --local-dir "$REAL_MODELS/$model"
    done
    python "$script" "$REAL_MODELS/$model" "$REAL_MODELS/part"
    mv "$REAL_MODELS/part" "$output"
}
convert examples/to_gguf.py HuggingFaceTB/SmolLM2-135M-Instruct whole.gguf tokenizer.json tokenizer_config.json
# With 8 bits it writes three times as fast.
"$CI_TOOLS/llama-$llama_version/bin/llama-quantize" "$REAL_MODELS"/{whole,chat}.gguf Q8_0 >/dev/null 2>&1
convert tests/browser/whisper_to_ggml.py openai/whisper-tiny whisper.bin preprocessor_config.json vocab.json
