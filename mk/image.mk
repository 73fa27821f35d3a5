.PHONY: image-test
image-test: $(READY) ## Build the image with buildah and run it read-only (needs root and debootstrap)
	$(BIN)/pytest --capture=no tests/image/built_image.py
