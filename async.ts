// Timeouts and polling for promises.

/** Resolves to the result of `promise`, or to undefined after `timeoutMs`. */
export function withTimeout<T>(timeoutMs: number, promise: Promise<T>): Promise<T | undefined> {
	const timeout = Promise.withResolvers<undefined>();
	const timer = setTimeout(() => timeout.resolve(undefined), timeoutMs);
	return Promise.race([promise, timeout.promise]).finally(() => clearTimeout(timer));
}

/** Calls `check` every `intervalMs` until it returns a value other than undefined. Returns undefined after `timeoutMs`. */
export async function pollUntil<T>(
	check: () => T | undefined | Promise<T | undefined>,
	{ timeoutMs, intervalMs }: { timeoutMs: number; intervalMs: number },
): Promise<T | undefined> {
	for (const deadline = performance.now() + timeoutMs; performance.now() < deadline; await Bun.sleep(intervalMs)) {
		const result = await check();
		if (result !== undefined) return result;
	}
	return undefined;
}
