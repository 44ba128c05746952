// Sends a notification from a process outside omp, on the channels that the user's settings enable.

import { pollUntil } from "../async";
import type { NotificationKind } from "../episode/event-traits";
import { hasDesktop, notifyDesktop } from "../notify/desktop";
import { createNotification } from "../notify/notification";
import { PushQueue } from "../notify/push-queue";
import { getDataDirectory } from "../registry/omp-directories";
import { getSessionLink } from "../store/dashboard";
import { MINUTE, SECOND } from "../time";
import { readSettingsOrDefaults } from "./plugin-settings";

const PUSH_RETRY_TIMEOUT_MS = 10 * MINUTE;

interface NotificationRequest {
	kind: NotificationKind;
	/** For the desktop. */
	text: string;
	/** For the push, so with no private text. */
	publicText: string;
	sessionName?: string;
	/** Selects the card that the push links to, if `dash --url` is set up. */
	sessionId?: string;
	/** Raises the push's priority above that of `kind`. */
	isUrgent?: boolean;
}

async function pushWithRetry(...push: Parameters<PushQueue["enqueue"]>): Promise<void> {
	const queue = new PushQueue(() => {});
	queue.enqueue(...push);
	const check = () => queue.sendDue().then(() => queue.isEmpty || undefined);
	await pollUntil(check, { timeoutMs: PUSH_RETRY_TIMEOUT_MS, intervalMs: SECOND });
}

/** Resolves once every channel has succeeded or given up. Never rejects. */
export async function sendNotification(request: NotificationRequest): Promise<void> {
	const { kind, text, publicText, sessionName, sessionId, isUrgent } = request;
	const { ntfyUrl, pushNames, desktop } = readSettingsOrDefaults();
	const push = createNotification(kind, publicText, pushNames ? sessionName : undefined);
	if (isUrgent) push.priority = "high";
	await Promise.allSettled([
		ntfyUrl && pushWithRetry(ntfyUrl, { ...push, clickUrl: getSessionLink(getDataDirectory(), sessionId) }),
		desktop && hasDesktop(process.env) && notifyDesktop(createNotification(kind, text, sessionName)),
	]);
}
