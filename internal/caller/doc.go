// Package caller works out who has asked for each run. A stack is interned as an [ID], and a [Book]
// keeps the IDs of each key until a run serves them. It imports only mono and table.
package caller
