// Puts the same events through controller-runtime's predicates and handlers and through `rewire replay`, and compares
// the decisions, the keys and the priorities. `cargo xtask conformance` runs it.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"slices"
	"sync"
	"sync/atomic"
)

func main() {
	rewire := flag.String("rewire", "rewire", "the binary to compare")
	count := flag.Int("events", 100_000, "how many events to make")
	seed := flag.Uint64("seed", 1, "what to make them from")
	flag.Parse()
	log.SetFlags(0)
	if *count < 1 {
		log.Fatal("-events must be positive")
	}

	if err := agree(*rewire, *seed, *count); err != nil {
		log.Fatalf("with seed %d: %v", *seed, err)
	}
	for _, difference := range differences() {
		if err := difference.show(*rewire); err != nil {
			log.Fatalf("%s: %v", difference.name, err)
		}
		fmt.Println("differs as documented:", difference.name)
	}
}

// The events are so many stories, each from an initial list on, which are replayed at the same time.
const stories = 4

func agree(rewire string, seed uint64, count int) error {
	watches, failures := agreeing(), make([]error, stories)
	waking := make([]atomic.Int64, len(watches))
	var group sync.WaitGroup
	for story := range stories {
		group.Go(func() {
			events := generate(seed, uint64(story), (count+story)/stories)
			failures[story] = replay(rewire, watches, events, func(index int, w watch, got outcome) error {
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
