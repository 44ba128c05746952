// The unsent message of each session. It stays in local storage until its delivery is confirmed, so it survives a
// reload, a closed tab and a restart of `dash`.

import type { Card } from "../model";
import { getSessionPath, postAction } from "./client";
import { Observable } from "./observable";
import { showActionToast } from "./toasts";

const storedValues = new Map<string, Observable<string>>();
const drafts = new Map<string, Draft>();

function writeStorage(key: string, value: string): void {
	try {
		if (value) localStorage.setItem(key, value);
		else localStorage.removeItem(key);
	} catch {
		// The storage is full. The value is still in memory.
	}
}

/** Returns the observable that mirrors the local storage item `key`. */
export function getStoredValue(key: string): Observable<string> {
	const existing = storedValues.get(key);
	if (existing) return existing;
	const observable = new Observable(localStorage.getItem(key) ?? "");
	observable.subscribe(value => writeStorage(key, value));
	storedValues.set(key, observable);
	return observable;
}

// Fires when another tab changes an item.
window.addEventListener("storage", ({ key }) => key && storedValues.get(key)?.set(localStorage.getItem(key) ?? ""));

class Draft {
	readonly text: Observable<string>;
	/** Set by the first attempt to send `text`, and reused by later ones, so that the session gets it once. */
	readonly messageId: Observable<string>;
	readonly isSending = new Observable(false);

	constructor(sessionId: string) {
		this.text = getStoredValue(`draft ${sessionId}`);
		this.messageId = getStoredValue(`message-id ${sessionId}`);
	}

	setText(text: string): void {
		this.text.set(text);
		this.messageId.set("");
	}

	async send(card: Card): Promise<void> {
		const text = this.text.value;
		if (!text.trim() || !card.canSend || this.isSending.value) return;
		const messageId = this.messageId.value || crypto.randomUUID();
		this.messageId.set(messageId);
		this.isSending.set(true);
		const action = postAction(getSessionPath(card, "send"), { text, messageId });
		const { ok, kept } = await showActionToast(card.name, action, [card]);
		this.isSending.set(false);
		// Another tab may have replaced the text meanwhile.
		if ((ok || kept) && this.messageId.value === messageId) this.setText("");
	}
}

export function getDraft(sessionId: string): Draft {
	const draft = drafts.get(sessionId) ?? new Draft(sessionId);
	drafts.set(sessionId, draft);
	return draft;
}
