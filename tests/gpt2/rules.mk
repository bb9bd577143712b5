# scripts/gpt2.lua with the published distilgpt2, which goes to Hugging Face's usual cache (HF_HOME).

GPT2_PYTHON := $(BUILD)/gpt2

.PHONY: test-gpt2
test-gpt2: $(GPT2_PYTHON)/installed
	+@$(AGAIN) $(BUILD)/moonwarp
	@$(GPT2_PYTHON)/bin/python -B tests/gpt2/published.py $(BUILD)/moonwarp

$(GPT2_PYTHON)/installed: tests/gpt2/requirements.txt
	@sh src/tools/packages.sh build gpt2
	@echo "Installing huggingface_hub, tokenizers and NumPy from PyPI into $(@D)"
	@/usr/bin/python3 -m venv $(@D)
	@$(@D)/bin/pip install -q --only-binary :all: -r $<
	@touch $@
