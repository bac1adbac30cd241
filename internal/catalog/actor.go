package catalog

import "context"

// An actor is who makes a change: a caller's name, a guest, or hostd and its reason.
const (
	// ActorHostd is the actor of a context that has been given none.
	ActorHostd      = "hostd"
	ActorReconciler = "hostd:reconcile"
	// ActorRecovery takes and purges recovery points, and recovers sessions.
	ActorRecovery = "hostd:recover"
	// ActorGuest is followed by a session's ID.
	ActorGuest = "guest:"
)

type actorKey struct{}

// WithActor returns a context whose changes are put down to actor.
func WithActor(ctx context.Context, actor string) context.Context {
	return context.WithValue(ctx, actorKey{}, actor)
}

// WithReason is WithActor for what hostd does by itself. reason is one word.
func WithReason(ctx context.Context, reason string) context.Context {
	return WithActor(ctx, ActorHostd+":"+reason)
}

// ActorOf returns what WithActor was given, or ActorHostd.
func ActorOf(ctx context.Context) string {
	if actor, ok := ctx.Value(actorKey{}).(string); ok {
		return actor
	}
	return ActorHostd
}
