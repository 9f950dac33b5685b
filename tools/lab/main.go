// Lab is the program behind "make lab". It builds the lab into build/lab, which is
// a static site, and with -serve it serves that on loopback. Run it from the module's root.
package main

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"

	"shardkv/tools/lab/site"
	"shardkv/tools/wasm"
)

const (
	siteDir = "build/lab"
	// A shared link has the port in it, so this one is used if it is free.
	usualAddress = "127.0.0.1:13190"
)

func main() {
	serve := flag.Bool("serve", false, "serve the site until interrupted")
	seed := flag.String("seed", "", "the fault seed to open")
	flag.Parse()
	if err := run(*serve, *seed); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(serve bool, seedText string) (err error) {
	seed, opensSeed := wasm.LastFailure(".")
	if seedText != "" {
		if seed, err = wasm.ParseSeed(seedText); err != nil {
			return err
		}
		opensSeed = true
	}
	fmt.Println("Building the lab. The first time takes about a minute.")
	if err := site.Build(".", siteDir); err != nil {
		return err
	}
	fmt.Printf("The lab is in %s. Any web server can serve that folder.\n", siteDir)
	if !serve {
		return nil
	}

	listener, err := net.Listen("tcp", usualAddress)
	if errors.Is(err, syscall.EADDRINUSE) {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return err
	}
	address := fmt.Sprintf("http://%s/", listener.Addr())
	if opensSeed {
		address += fmt.Sprint("#seed=", seed)
	}
	fmt.Printf("Open %s in a browser. Ctrl-C stops serving it.\n", address)
	server := &http.Server{Handler: http.FileServer(http.Dir(siteDir)), ReadHeaderTimeout: 10 * time.Second}
	return server.Serve(listener)
}
