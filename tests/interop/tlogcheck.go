// Tlogcheck checks the vault's signed notes and proofs with Go's sumdb packages.
//
//	tlogcheck SIGNER note|checkpoint|proof|entries FILE
//
// A bundle's entries are checked against checkpoint.note in the working directory, and counted.
package main

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

func main() {
	signer, input := must(note.NewVerifier(os.Args[1])), read(os.Args[3])
	switch os.Args[2] {
	case "note":
		open(signer, input)
	case "checkpoint":
		checkpoint(signer, input)
	case "proof":
		proof(signer, input)
	case "entries":
		entries(checkpoint(signer, read("checkpoint.note")), input)
	default:
		panic("unknown kind of input")
	}
}

func open(signer note.Verifier, signed string) string {
	return must(note.Open([]byte(signed), note.VerifierList(signer))).Text
}

// tlog.ParseTree takes only the origin of Go's own log.
func checkpoint(signer note.Verifier, signed string) tlog.Tree {
	origin, rest, _ := strings.Cut(open(signer, signed), "\n")
	require(origin == signer.Name(), "the origin is not the signer's name")
	return must(tlog.ParseTree([]byte("go.sum database tree\n" + rest)))
}

func proof(signer note.Verifier, input string) {
	head, signed, _ := strings.Cut(input, "\n\n")
	lines := strings.Split(head, "\n")
	require(lines[0] == "c2sp.org/tlog-proof@v1", "not a tlog-proof")
	leaf := must(base64.StdEncoding.DecodeString(strings.TrimPrefix(lines[1], "extra ")))
	index := must(strconv.ParseInt(strings.TrimPrefix(lines[2], "index "), 10, 64))
	var path tlog.RecordProof
	for _, line := range lines[3:] {
		path = append(path, must(tlog.ParseHash(line)))
	}
	included(checkpoint(signer, signed), index, leaf, path)
}

func entries(tree tlog.Tree, input string) {
	lines := strings.Split(strings.TrimSpace(input), "\n")
	for _, line := range lines {
		var entry struct {
			Index  int64
			Leaf   string
			Detail *string
			Proof  tlog.RecordProof
		}
		check(json.Unmarshal([]byte(line), &entry))
		included(tree, entry.Index, []byte(entry.Leaf), entry.Proof)
		if entry.Detail != nil {
			var leaf struct{ Detail string }
			check(json.Unmarshal([]byte(entry.Leaf), &leaf))
			digest := fmt.Sprintf("%x", sha256.Sum256([]byte(*entry.Detail)))
			require(digest == leaf.Detail, "the detail is not the leaf's")
		}
	}
	fmt.Println(len(lines))
}

func included(tree tlog.Tree, index int64, leaf []byte, path tlog.RecordProof) {
	check(tlog.CheckRecord(path, tree.N, tree.Hash, index, tlog.RecordHash(leaf)))
}

func read(path string) string {
	return string(must(os.ReadFile(path)))
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	require(err == nil, err)
}

func require(holds bool, otherwise any) {
	if !holds {
		log.Fatal(otherwise)
	}
}
