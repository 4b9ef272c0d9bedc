package adapter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

const (
	pollInterval = 2 * time.Millisecond
	// An informer that is behind for this long may have nothing to catch up on.
	compareAfter   = 100 * time.Millisecond
	compareTimeout = 10 * time.Second
	// An informer with more objects than this is left to catch up by itself.
	maxCompared = 1000
)

type newInformer = func(cache.ListerWatcher, runtime.Object, time.Duration, cache.Indexers) cache.SharedIndexInformer

// informers holds all that a manager's cache has started: a kind has one for each form, version and namespace.
type informers struct {
	mutex sync.Mutex
	all   []*informer
}

type informer struct {
	cache.SharedIndexInformer
	example   runtime.Object
	source    cache.ListerWatcherWithContext
	comparing atomic.Bool
	same      atomic.Pointer[versions]
}

// versions says that the store, while it is at one version, holds what the server did at a later one.
type versions struct{ stored, listed string }

func (s *informers) track(create newInformer) newInformer {
	if create == nil {
		create = cache.NewSharedIndexInformer
	}
	return func(lw cache.ListerWatcher, example runtime.Object, resync time.Duration, indexers cache.Indexers) cache.SharedIndexInformer {
		source := cache.ToListerWatcherWithContext(lw)
		// A read in the middle of a run can start an informer, so its first list must not come from the past.
		current := &cache.ListWatch{
			WatchFuncWithContext: source.WatchWithContext,
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				if options.ResourceVersion == "0" {
					options.ResourceVersion = ""
				}
				return source.ListWithContext(ctx, options)
			},
		}
		shared := create(current, example, resync, indexers)
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.all = append(s.all, &informer{SharedIndexInformer: shared, example: example.DeepCopyObject(), source: source})
		return shared
	}
}

func (s *informers) of(kind schema.GroupKind, scheme *runtime.Scheme) []*informer {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.all = slices.DeleteFunc(s.all, (*informer).IsStopped)
	return slices.DeleteFunc(slices.Clone(s.all), func(i *informer) bool {
		own, err := apiutil.GVKForObject(i.example, scheme)
		return err == nil && own.GroupKind() != kind
	})
}

// waitFor returns once no informer of an observed kind is older than the event.
func (s *informers) waitFor(ctx context.Context, events []observed, scheme *runtime.Scheme) error {
	started := time.Now()
	for {
		var behind error
		for _, event := range events {
			for _, i := range s.of(schema.FromAPIVersionAndKind(event.APIVersion, event.Kind).GroupKind(), scheme) {
				// The informer's own LastSyncResourceVersion moves before its store does.
				stored := i.GetStore().LastStoreSyncResourceVersion()
				if stored == "" && i.HasSynced() && i.GetStore().LastStoreSyncResourceVersion() == "" {
					return errors.New("the cache keeps no resourceVersion: turn client-go's AtomicFIFO feature on")
				}
				version := stored
				if same := i.same.Load(); same != nil && same.stored == stored {
					version = same.listed
				}
				if reaches(version, event.ResourceVersion) {
					continue
				}
				behind = fmt.Errorf("the cache of %s is at resourceVersion %q, behind the event's %q", event.Kind, stored, event.ResourceVersion)
				if stored != "" && time.Since(started) > compareAfter && i.comparing.CompareAndSwap(false, true) {
					go i.compare(stored)
				}
			}
		}
		if behind == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return behind
		case <-time.After(pollInterval):
		}
	}
}

// compare learns whether the store, though its version is behind, holds just what the server does. An informer with a
// selector or a namespace does not get every event of its kind, and would stay behind until its next bookmark.
func (i *informer) compare(stored string) {
	defer i.comparing.Store(false)
	ctx, cancel := context.WithTimeout(context.Background(), compareTimeout)
	defer cancel()
	if list, err := i.source.ListWithContext(ctx, metav1.ListOptions{Limit: maxCompared}); err == nil {
		if page, err := meta.ListAccessor(list); err == nil && page.GetContinue() == "" && i.holds(list) {
			i.same.Store(&versions{stored: stored, listed: page.GetResourceVersion()})
			return
		}
	}
	// The store does lag, or the server is in trouble: do not ask again at once.
	time.Sleep(time.Second)
}

func (i *informer) holds(list runtime.Object) bool {
	store := i.GetStore()
	return meta.LenList(list) == len(store.ListKeys()) && meta.EachListItem(list, func(item runtime.Object) error {
		if listed, ok := item.(metav1.Object); ok {
			found, _, _ := store.GetByKey(cache.MetaObjectToName(listed).String())
			if cached, ok := found.(metav1.Object); ok && cached.GetResourceVersion() == listed.GetResourceVersion() {
				return nil
			}
		}
		return errors.New("it differs")
	}) == nil
}

func reaches(version, wanted string) bool {
	order, err := resourceversion.CompareResourceVersion(version, wanted)
	return err == nil && order >= 0 || version == wanted
}
