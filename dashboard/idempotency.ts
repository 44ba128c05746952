// Executes a request once per key. Browsers, proxies and the page itself repeat a request whose connection was lost.

import type { ActionResult } from "./model";

const MAX_CACHED_RESULTS = 1000;

export class IdempotencyCache {
	/** Pending and settled results by key, oldest first. */
	readonly #results = new Map<string, Promise<ActionResult>>();

	/** A result for which `isFinal` is false is shared only while it is pending. */
	constructor(private readonly isFinal: (result: ActionResult) => boolean = () => true) {}

	/** Returns the result of the first call with `key`. With no `key`, always calls `execute`. */
	executeOnce(key: string | undefined, execute: () => Promise<ActionResult>): Promise<ActionResult> {
		if (key === undefined) return execute();
		const cached = this.#results.get(key);
		if (cached) return cached;
		const result = execute();
		const evict = () => this.#results.delete(key);
		result.then(value => this.isFinal(value) || evict(), evict);
		this.#results.set(key, result);
		const [oldestKey = key] = this.#results.keys();
		if (this.#results.size > MAX_CACHED_RESULTS) this.#results.delete(oldestKey);
		return result;
	}
}
