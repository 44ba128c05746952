// The child process of desktop.ts. Shows one notification, given its title, body and priority as arguments, and exits.

import notifier, { NotifySend, Notification as PlatformNotifier } from "node-notifier";
import { MINUTE, SECOND } from "../time";

/** On macOS the first notification blocks until the user answers a permission prompt. */
const NOTIFIER_TIMEOUT_MS = process.platform === "darwin" ? 60 * MINUTE : 10 * SECOND;

const NOTIFY_SEND_ESCAPES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", "\\": "\\\\" };

/** notify-send expands backslash escapes in the body, and the desktop then parses it as markup. */
const escapeForNotifySend = (text: string): string =>
	text.replace(/[&<>\\]/g, char => NOTIFY_SEND_ESCAPES[char] ?? char);

const [title = "", body = "", priority] = process.argv.slice(2);
const message = PlatformNotifier === NotifySend ? escapeForNotifySend(body) : body;

// This process leads its own group, so the signal also ends a notifier that hangs. Windows has no groups.
setTimeout(
	() => process.kill(process.platform === "win32" ? process.pid : -process.pid, "SIGKILL"),
	NOTIFIER_TIMEOUT_MS,
);

// On Linux a notification expires after 10 s. Some desktops keep it for its urgency, and others for a timeout of 0.
const persistence = priority === "high" ? ({ urgency: "critical", timeout: 0 } as const) : {};

notifier.notify({ title, message, ...persistence }, error => {
	// The stderr output of a notifier that succeeded arrives here as a string.
	if (error instanceof Error) console.error(error.message);
	process.exit(error instanceof Error ? 1 : 0);
});
