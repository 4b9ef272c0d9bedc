// Puts the same events through controller-runtime's predicates and handlers and through `rewire replay`, and compares
// the decisions, the keys and the priorities. rewire runs its bundled plugins, and then the same Go code as a plugin.
// `cargo xtask conformance` runs it.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
)

func main() {
	rewire := flag.String("rewire", "rewire", "the binary to compare")
	count := flag.Int("events", 100_000, "how many events to make")
	module := flag.String("plugin", "plugin.wasm", "the module that ./plugin builds")
	moduleCount := flag.Int("plugin-events", 4000, "how many events to make for it")
	seed := flag.Uint64("seed", 1, "what to make them from")
	flag.Parse()
	log.SetFlags(0)
	if *count < 1 || *moduleCount < 1 {
		log.Fatal("-events and -plugin-events must be positive")
	}

	if err := agree(*rewire, only(agreeing()...), *seed, *count, 4); err != nil {
		log.Fatalf("with seed %d: %v", *seed, err)
	}
	for _, difference := range differences() {
		if err := difference.show(*rewire); err != nil {
			log.Fatalf("%s: %v", difference.name, err)
		}
		fmt.Println("differs as documented:", difference.name)
	}
	// One story, so that one process compiles the module.
	if err := agree(*rewire, bridged(must(filepath.Abs(*module))), *seed, *moduleCount, 1); err != nil {
		log.Fatalf("the Go plugin, with seed %d: %v", *seed, err)
	}
}

// agree splits the events into so many stories, each from an initial list on, which are replayed at the same time.
func agree(rewire string, s setup, seed uint64, count, stories int) error {
	watches, failures := s.watches, make([]error, stories)
	waking := make([]atomic.Int64, len(watches))
	var group sync.WaitGroup
	for story := range stories {
		group.Go(func() {
			events := generate(seed, uint64(story), (count+story)/stories)
			failures[story] = replay(rewire, s, events, func(index int, w watch, got outcome) error {
				e := events[index]
				if want := w.decide(e); got.String() != want.String() {
					return fmt.Errorf("story %d, event %d, watch %s:\n  controller-runtime: %v\n  rewire: %v\n  %v", story, index, w.name, want, got, e)
				}
				if len(got.Requests) > 0 {
					waking[slices.IndexFunc(watches, func(other watch) bool { return other.name == w.name })].Add(1)
				}
				return nil
			})
		})
	}
	group.Wait()
	if err := errors.Join(failures...); err != nil {
		return err
	}
	for index, w := range watches {
		woke := int(waking[index].Load())
		fmt.Printf("%-18s agrees on %d events, of which %d wake a key\n", w.name, count, woke)
		// A watch that always gives one answer would agree and prove nothing.
		if woke == 0 || woke == count {
			return fmt.Errorf("the events do not exercise %s", w.name)
		}
	}
	return nil
}
