.PHONY: all check clean

all:
	@CGO_ENABLED=0 go build -o build/ ./cmd/...

check:
	go test ./...

clean:
	rm -rf build
