// Sends pushes in order, and retries one that fails: a push often reports a network outage.

import { type Backoff, getBackoffDelay } from "../backoff";
import { DAY, MINUTE, SECOND } from "../time";
import type { NotificationMessage } from "./notification";
import { PushRejectedError, sendPush } from "./ntfy";

interface PendingPush {
	url: string;
	message: NotificationMessage;
	enqueuedAt: number;
	failureCount: number;
	retryAt: number;
}

const PUSH_BACKOFF: Backoff = { initialIntervalMs: 2 * SECOND, maximumIntervalMs: 2 * MINUTE, backoffCoefficient: 2 };
const PUSH_TTL_MS = DAY;

export class PushQueue {
	readonly #pushes: PendingPush[] = [];
	#sending?: Promise<void>;

	/** `onFailure` is called on the first failure of each push. */
	constructor(private readonly onFailure: (error: unknown, willRetry: boolean) => void) {}

	get isEmpty(): boolean {
		return this.#pushes.length === 0;
	}

	enqueue(url: string, message: NotificationMessage): void {
		this.#pushes.push({ url, message, enqueuedAt: Date.now(), failureCount: 0, retryAt: 0 });
		void this.sendAll();
	}

	/** Attempts every pending push, ignoring its backoff. */
	sendAll(): Promise<void> {
		for (const push of this.#pushes) push.retryAt = 0;
		return this.sendDue();
	}

	sendDue(): Promise<void> {
		this.#sending ??= this.#sendInOrder().finally(() => {
			this.#sending = undefined;
		});
		return this.#sending;
	}

	async #sendInOrder(): Promise<void> {
		for (let push = this.#pushes[0]; push && push.retryAt <= Date.now(); push = this.#pushes[0]) {
			if (await this.#attemptPush(push)) this.#pushes.shift();
		}
	}

	/** Returns true if `push` was sent or dropped, and false if it is to be retried. */
	async #attemptPush(push: PendingPush): Promise<boolean> {
		try {
			await sendPush(push.url, push.message);
			return true;
		} catch (error) {
			const willRetry = !(error instanceof PushRejectedError) && Date.now() < push.enqueuedAt + PUSH_TTL_MS;
			if (push.failureCount === 0) this.onFailure(error, willRetry);
			push.retryAt = Date.now() + getBackoffDelay(PUSH_BACKOFF, ++push.failureCount);
			return !willRetry;
		}
	}
}
