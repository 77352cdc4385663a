// Checks exported checkpoints and proofs with the Go project's transparency-log packages.
// It reads cases as JSON, one after another, and prints "ok" or a refusal for each.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

type claim struct {
	Key        string
	Checkpoint string
	Hashes     []tlog.Hash
	// Either the bytes of the entry at Index, or an earlier checkpoint.
	Index  int64
	Record []byte
	Old    string
}

func open(key, signed string) (tree tlog.Tree, err error) {
	verifier, err := note.NewVerifier(key)
	if err != nil {
		return
	}
	opened, err := note.Open([]byte(signed), note.VerifierList(verifier))
	if err != nil {
		return
	}
	lines := strings.Split(opened.Text, "\n")
	if len(lines) != 4 || lines[0] != verifier.Name() {
		return tree, errors.New("not a checkpoint of this log")
	}
	if tree.N, err = strconv.ParseInt(lines[1], 10, 64); err == nil {
		tree.Hash, err = tlog.ParseHash(lines[2])
	}
	return
}

func (c claim) check() error {
	tree, err := open(c.Key, c.Checkpoint)
	if err != nil {
		return err
	}
	if c.Old == "" {
		return tlog.CheckRecord(c.Hashes, tree.N, tree.Hash, c.Index, tlog.RecordHash(c.Record))
	}
	old, err := open(c.Key, c.Old)
	if err != nil {
		return err
	}
	return tlog.CheckTree(c.Hashes, tree.N, tree.Hash, old.N, old.Hash)
}

func main() {
	for input := json.NewDecoder(os.Stdin); ; {
		var c claim
		if err := input.Decode(&c); err == io.EOF {
			return
		} else if err != nil {
			log.Fatal(err)
		}
		if err := c.check(); err != nil {
			fmt.Printf("refused: %q\n", err)
		} else {
			fmt.Println("ok")
		}
	}
}
