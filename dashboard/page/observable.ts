// An observable value for state that is shared between components, and the hook that subscribes to it.

import { useLayoutEffect, useState } from "preact/hooks";

export class Observable<T> {
	readonly #listeners = new Set<(value: T) => void>();

	constructor(public value: T) {}

	set(value: T): void {
		this.value = value;
		for (const listener of this.#listeners) listener(value);
	}

	subscribe(listener: (value: T) => void): () => void {
		this.#listeners.add(listener);
		listener(this.value);
		return () => void this.#listeners.delete(listener);
	}
}

export function useObservable<T>(observable: Observable<T>): T {
	const [value, setValue] = useState(observable.value);
	useLayoutEffect(() => observable.subscribe(setValue), [observable]);
	return value;
}
