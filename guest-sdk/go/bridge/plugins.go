package bridge

import (
	"context"
	"fmt"
	"reflect"

	"kube-rewire/sdk/rewire"
	"sigs.k8s.io/controller-runtime/pkg/client"
	crevent "sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Predicate makes a plugin of a predicate, which gets objects of the type of like. The checks run when it is loaded.
func Predicate[T client.Object](like client.Object, p predicate.TypedPredicate[T], checks ...rewire.Validator) rewire.Predicate {
	return &predicatePlugin[T]{watch[T]{like, checks}, p}
}

// Handler makes a mapper of an event handler, which gets objects of the type of like. The checks run when it is loaded.
//
// The handler's queue is a priority queue. A key that is added with no priority has 0, as in controller-runtime.
func Handler[T client.Object](like client.Object, h handler.TypedEventHandler[T, reconcile.Request], checks ...rewire.Validator) rewire.Mapper {
	return &handlerPlugin[T]{watch[T]{like, checks}, h}
}

// MapFunc is [Handler] for a map function. If one of its reads fails, so does the call, and the host tries it again.
func MapFunc[T client.Object](like client.Object, f handler.TypedMapFunc[T, reconcile.Request], checks ...rewire.Validator) rewire.Mapper {
	return Handler(like, handler.TypedEnqueueRequestsFromMapFunc(f), checks...)
}

// watch is what a predicate and a handler have in common.
type watch[T client.Object] struct {
	like   client.Object
	checks []rewire.Validator
}

func (w *watch[T]) Validate(grants *rewire.Grants) error {
	if _, fits := w.like.(T); !fits {
		return fmt.Errorf("the plugin's code takes a %v, and is given a %T", reflect.TypeFor[T](), w.like)
	}
	for _, check := range w.checks {
		if err := check.Validate(grants); err != nil {
			return err
		}
	}
	return nil
}

type predicatePlugin[T client.Object] struct {
	watch[T]
	predicate predicate.TypedPredicate[T]
}

func (p *predicatePlugin[T]) Filter(event *rewire.Event) (passes bool, err error) {
	object, old, err := states[T](event, p.like)
	if err != nil {
		return false, err
	}
	err = during(event, func(context.Context) {
		switch event.Kind() {
		case rewire.Create:
			passes = p.predicate.Create(crevent.TypedCreateEvent[T]{Object: object, IsInInitialList: event.IsInitialList()})
		case rewire.Update:
			passes = p.predicate.Update(crevent.TypedUpdateEvent[T]{ObjectOld: old, ObjectNew: object})
		case rewire.Delete:
			passes = p.predicate.Delete(crevent.TypedDeleteEvent[T]{Object: object})
		case rewire.Generic:
			passes = p.predicate.Generic(crevent.TypedGenericEvent[T]{Object: object})
		}
	})
	return passes, err
}

type handlerPlugin[T client.Object] struct {
	watch[T]
	handler handler.TypedEventHandler[T, reconcile.Request]
}

func (h *handlerPlugin[T]) Requests(event *rewire.Event) ([]rewire.Request, error) {
	object, old, err := states[T](event, h.like)
	if err != nil {
		return nil, err
	}
	q := &queue{}
	err = during(event, func(ctx context.Context) {
		switch event.Kind() {
		case rewire.Create:
			h.handler.Create(ctx, crevent.TypedCreateEvent[T]{Object: object, IsInInitialList: event.IsInitialList()}, q)
		case rewire.Update:
			h.handler.Update(ctx, crevent.TypedUpdateEvent[T]{ObjectOld: old, ObjectNew: object}, q)
		case rewire.Delete:
			h.handler.Delete(ctx, crevent.TypedDeleteEvent[T]{Object: object}, q)
		case rewire.Generic:
			h.handler.Generic(ctx, crevent.TypedGenericEvent[T]{Object: object}, q)
		}
	})
	return q.close(), err
}
