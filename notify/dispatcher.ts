// Sends each notification on every channel, in order, and once for all the sessions behind one block.

import type { Notification } from "../session/events";
import { claimNotification, getNotifiedPath } from "../store/notified";

export interface NotificationChannel {
	/**
	 * Returns a key for where `notification` would appear, or undefined if this channel would show nothing. Sessions with
	 * the same key share one notification.
	 */
	getDestination(notification: Notification): string | undefined;
	send(notification: Notification): void;
}

interface DispatcherOptions {
	channels: NotificationChannel[];
	storeDirectory: string;
	withLock<T>(path: string, run: () => Promise<T>): Promise<T>;
	onError(error: unknown): void;
}

export class NotificationDispatcher {
	#pendingSends: Promise<void> = Promise.resolve();

	constructor(private readonly options: DispatcherOptions) {}

	/** Never throws, and never waits for a channel. */
	dispatch(notification: Notification): void {
		for (const channel of this.options.channels) {
			this.#pendingSends = this.#pendingSends.then(() => this.#send(channel, notification)).catch(this.options.onError);
		}
	}

	/** Resolves once each notification so far has been passed to its channels. */
	flush(): Promise<void> {
		return this.#pendingSends;
	}

	async #send(channel: NotificationChannel, notification: Notification): Promise<void> {
		const destination = channel.getDestination(notification);
		if (destination !== undefined && (await this.#claim(destination, notification))) channel.send(notification);
	}

	/** Resolves to true for the first session to claim it. If the claim cannot be stored, a duplicate beats silence. */
	async #claim(destination: string, { kind, block, entry }: Notification): Promise<boolean> {
		if (!block) return true;
		const { storeDirectory, withLock } = this.options;
		// Sessions that stop because of different settings each need their own notification.
		const subject = entry.decision.code === "overLimit" ? entry.decision.setting : kind;
		const claim = async () => claimNotification(storeDirectory, destination, subject, block, Date.now());
		return withLock(getNotifiedPath(storeDirectory), claim).catch(() => true);
	}
}
