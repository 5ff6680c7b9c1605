# Each target first builds .conda/ from environment.yml, with micromamba, mamba or conda.
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))) $(MAMBA_EXE) $(CONDA_EXE))
BIN := .conda/bin
RUN := PATH="$$PWD/$(BIN):$$PATH"

.PHONY: report test lab notebooks drivers

report: drivers  ## report.html, on the sample corpus or on CORPUS=folder
	$(BIN)/shaderlab report $(if $(CORPUS),"$$CORPUS") -o report.html

test: drivers
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) lint-imports
	$(RUN) mypy
	$(RUN) pytest --numprocesses auto --dist loadfile

lab: drivers
	$(RUN) jupyter lab notebooks

notebooks: .conda/ready  ## rewrite the outputs that are committed with the notebooks
	$(RUN) python tools/run_notebooks.py

drivers: .conda/drivers

# Without drivers the notebooks use the recorded statistics, so a failure here stops nothing.
.conda/drivers: .conda/ready
	-$(BIN)/shaderlab drivers install && touch $@

.conda/ready: environment.yml pyproject.toml
	$(if $(CONDA),,$(error Install micromamba, mamba or conda first))
	rm -rf .conda
	"$(CONDA)" env create --yes --quiet --prefix "$$PWD/.conda" --file environment.yml
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@
