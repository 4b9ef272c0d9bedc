// Package bridge runs controller-runtime's predicates, map functions and event handlers as a plugin, unchanged.
//
//	func init() {
//		reader := bridge.NewClient(scheme.Scheme)
//		reconciler := &controller.Reconciler{Client: reader}
//		mapperplugin.Register(bridge.MapFunc(&corev1.Secret{}, reconciler.UsersOf, reader.Requires(&appsv1.Deployment{})))
//		predicateplugin.Register(bridge.Predicate(&metav1.PartialObjectMetadata{}, predicate.LabelChangedPredicate{}))
//	}
//
// The first argument says what the event's objects are decoded into, as that of a builder's Watches does: a typed
// object, an *unstructured.Unstructured, or a *metav1.PartialObjectMetadata, which costs far less than the others.
//
// What goes to log.FromContext and log.Log is in the host's log.
package bridge
