import type { JSX } from "preact";
import { useRef } from "preact/hooks";
import { MESSAGE_HINTS } from "../../presentation/dialog";
import type { Card } from "../model";
import type { Message } from "../transcript";
import { getSessionPath, useJson } from "./client";
import { Dialog } from "./components";
import { connectionState } from "./connection";
import { getDraft } from "./drafts";
import { Messages } from "./messages";
import { useObservable } from "./observable";
import { StatusDetail } from "./session-status";

/** Matches input that omp's editor runs as a command, such as /compact or !ls, but not a path such as /etc/hosts. */
const OMP_COMMAND = /^\s*(\/[\w:-]+(\s|$)|!\S)/;

const UNCONFIRMED_HINT = "Its delivery was not confirmed. If you send it again unchanged, it still arrives only once.";

function getHint({ canSend, process, result }: Card, text: string): string {
	if (process === "gone") return "This session's omp has ended. Reopen it to send a message.";
	if (process !== "running") return "This session's omp is not responding, so it takes no messages now.";
	if (!canSend) return "This session is run by a script or an editor, and takes no messages from here.";
	if (result?.kind === "asking" && result.decision.code === "asking") return MESSAGE_HINTS[result.decision.what];
	return OMP_COMMAND.test(text)
		? "Commands run only in omp itself. From here, this goes to the model as plain text."
		: "";
}

function MessageForm({ card }: { card: Card }): JSX.Element {
	const draft = getDraft(card.id);
	const text = useObservable(draft.text);
	const isSending = useObservable(draft.isSending);
	const isUnconfirmed = useObservable(draft.messageId) !== "" && !isSending;
	const textarea = useRef<HTMLTextAreaElement>(null);
	const send = (event: Event) => {
		event.preventDefault();
		void draft.send(card);
		textarea.current?.focus();
	};
	return (
		<form onSubmit={send}>
			<textarea
				ref={textarea}
				aria-label="Message"
				placeholder="Message the agent. Ctrl+Enter sends."
				rows={4}
				autofocus
				readOnly={isSending}
				value={text}
				onInput={event => draft.setText(event.currentTarget.value)}
				onKeyDown={event => event.key === "Enter" && (event.ctrlKey || event.metaKey) && send(event)}
			/>
			<footer>
				<small aria-live="polite">
					{isUnconfirmed && UNCONFIRMED_HINT} {getHint(card, text)}
				</small>
				<button type="submit" class="primary" disabled={!card.canSend || isSending}>
					Send
				</button>
			</footer>
		</form>
	);
}

export function Conversation({ card, onClose }: { card: Card; onClose(): void }): JSX.Element {
	const isLive = useObservable(connectionState) === "live";
	const revision = `${card.revision} ${isLive}`;
	const { value: messages = card.messages, problem } = useJson<Message[]>(getSessionPath(card, "messages"), revision);
	return (
		<Dialog title={card.name} kind="conversation" onClose={onClose}>
			{/* The answer of a finished run is already the last message below. */}
			{card.status.label !== "finished" && <StatusDetail card={card} />}
			{problem && isLive && <p class="problem">{problem}</p>}
			<div class="scroll" role="log" aria-label="Conversation">
				<Messages card={card} messages={messages} />
				{messages.length === 0 && <p class="placeholder">No messages yet.</p>}
			</div>
			<MessageForm card={card} />
		</Dialog>
	);
}
