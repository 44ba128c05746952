// A session's notification channels: the ntfy topic, the screen and other extensions.

import { withTimeout } from "../async";
import { getErrorMessage } from "../errors";
import { hasDesktop, isOmpNotificationSufficient, notifyDesktop } from "../notify/desktop";
import { type NotificationChannel, NotificationDispatcher } from "../notify/dispatcher";
import { createNotification, isLongWait, type NotificationMessage } from "../notify/notification";
import { PushQueue } from "../notify/push-queue";
import { formatEvent, stripPrivateText } from "../presentation/wording";
import type { Notification } from "../session/events";
import type { Settings } from "../settings";
import { getSessionLink } from "../store/dashboard";
import { SECOND } from "../time";
import { getHostStoreDirectory, type Host, logError, withLock } from "./omp/host";
import { getOmpSetting } from "./omp/settings";

/** docs/notifications.md describes this event's payload. */
const EVENT_NAME = "auto-resume:announcement";
/** Below the 2 s that omp allows a shutdown handler. */
const FLUSH_TIMEOUT_MS = 1.5 * SECOND;
/** For each dialog or event, the omp setting that makes omp's terminal send a notification of its own. */
const OMP_NOTIFY_SETTINGS: Record<string, string> = {
	question: "ask.notify",
	plan: "completion.notify",
	failed: "error.notify",
};

interface NotifierOptions {
	getSettings(): Settings;
	getSessionName(): string;
	/** Called when a push is queued, since `retryPushes` is needed until `hasPendingPushes` is false. */
	onPushQueued(): void;
	logProblem(text: string): void;
}

export class Notifier {
	readonly #pushQueue = new PushQueue((error, willRetry) => this.#handlePushFailure(error, willRetry));
	readonly #dispatcher: NotificationDispatcher;

	constructor(
		private readonly host: Host,
		private readonly options: NotifierOptions,
	) {
		this.#dispatcher = new NotificationDispatcher({
			channels: [this.#createPushChannel(), this.#createScreenChannel(), this.#createEventChannel()],
			storeDirectory: getHostStoreDirectory(host),
			withLock: (path, run) => withLock(host, path, run),
			onError: error => logError(host, "send a notification", error),
		});
	}

	get hasPendingPushes(): boolean {
		return !this.#pushQueue.isEmpty;
	}

	notify(notification: Notification): void {
		this.#dispatcher.dispatch(notification);
	}

	retryPushes(): void {
		void this.#pushQueue.sendDue();
	}

	async flush(): Promise<void> {
		await withTimeout(
			FLUSH_TIMEOUT_MS,
			this.#dispatcher.flush().then(() => this.#pushQueue.sendAll()),
		);
	}

	#createPublicMessage({ kind, entry }: Notification): NotificationMessage {
		const { getSettings, getSessionName } = this.options;
		const text = formatEvent(stripPrivateText(entry.decision), Date.now());
		const message = createNotification(kind, text, getSettings().pushNames ? getSessionName() : undefined);
		return isLongWait(entry) ? { ...message, priority: "high" } : message;
	}

	#createPushChannel(): NotificationChannel {
		const { getSettings, onPushQueued } = this.options;
		return {
			getDestination() {
				const { ntfyUrl } = getSettings();
				// The key is stored, and the URL is a secret.
				return ntfyUrl ? `ntfy ${Bun.SHA256.hash(ntfyUrl, "hex").slice(0, 8)}` : undefined;
			},
			send: notification => {
				const clickUrl = getSessionLink(getHostStoreDirectory(this.host), this.host.ctx.sessionManager.getSessionId());
				this.#pushQueue.enqueue(getSettings().ntfyUrl, { ...this.#createPublicMessage(notification), clickUrl });
				onPushQueued();
			},
		};
	}

	#handlePushFailure(error: unknown, willRetry: boolean): void {
		logError(this.host, "push", error);
		this.options.logProblem(`The push failed: ${getErrorMessage(error)}.${willRetry ? " It will be retried." : ""}`);
	}

	#isNotifiedByOmp({ kind, entry: { decision } }: Notification): boolean {
		if (kind === "finished") return true;
		if (!isOmpNotificationSufficient(process.env)) return false;
		const setting = OMP_NOTIFY_SETTINGS[decision.code === "asking" ? decision.what : decision.code];
		return this.host.ctx.mode === "tui" && setting !== undefined && getOmpSetting(this.host, setting) === "on";
	}

	#createScreenChannel(): NotificationChannel {
		const { host } = this;
		const { getSettings, getSessionName } = this.options;
		return {
			getDestination: notification => {
				if (!getSettings().desktop || this.#isNotifiedByOmp(notification)) return undefined;
				if (hasDesktop(process.env)) return "desktop";
				// A terminal notification goes to stdout, which is a terminal only in omp's own interface.
				return host.ctx.mode === "tui" ? "terminal" : undefined;
			},
			send({ kind, entry }) {
				const message = createNotification(kind, formatEvent(entry.decision, Date.now()), getSessionName());
				if (hasDesktop(process.env)) notifyDesktop(message).catch(error => logError(host, "notify the desktop", error));
				else host.modules.terminal?.notifyTerminal?.(`${message.title}. ${message.body}`);
			},
		};
	}

	#createEventChannel(): NotificationChannel {
		const { host } = this;
		return {
			getDestination: () => `events ${host.ctx.sessionManager.getSessionId()}`,
			send: notification => {
				const { kind, entry } = notification;
				const { sessionManager: sessions } = host.ctx;
				host.pi.events.emit(EVENT_NAME, {
					version: 1,
					kind,
					at: entry.at,
					...this.#createPublicMessage(notification),
					detail: formatEvent(entry.decision, Date.now()),
					session: { id: sessions.getSessionId(), name: this.options.getSessionName(), cwd: sessions.getCwd() },
				});
			},
		};
	}
}
