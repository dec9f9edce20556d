// Sharded is a controller whose keys are shared out among several processes, by one
// Kubernetes Lease for each shard, through client-go's leaderelection.
//
// It marks each ConfigMap of one namespace as expired when the time in its annotation
// example.com/expires-at comes. Deadlines live in memory and die with their process.
// The objects say when they are, though, so whoever takes the shard sets them again,
// and serves at once those that passed in between.
//
//	go run . -namespace demo -replica 0 -replicas 2
//	go run . -namespace demo -replica 1 -replicas 2
//
// A replica goes for its own share of the Leases at once, and for the others one Lease
// duration later. It also renews a Lease that only shows that it is alive. Whoever leads
// one of its shards and sees that renewal hands the shard back, so a replica that comes back
// gets its share again. All replicas must be given the same numbers of shards and replicas.
//
// It imports client-go and queue.
package main
