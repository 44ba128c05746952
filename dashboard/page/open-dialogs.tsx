// The open dialogs of a session: each tool call, plan or question in full, and the buttons that answer an approval.

import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { LogEventOf } from "../../episode/log-event";
import { escapeHiddenCharacters, MESSAGE_HINTS, NOT_ANSWERABLE_TEXT } from "../../presentation/dialog";
import { formatEvent } from "../../presentation/wording";
import { type DialogBlock, isApproval, type OpenDialog } from "../../session/dialog";
import type { Card } from "../model";
import { getSessionPath, postAction, useJson } from "./client";
import { ActionButton } from "./components";
import { connectionState } from "./connection";
import { useObservable } from "./observable";
import { showActionToast } from "./toasts";

const DEFAULT_MARK = <em> (default)</em>;

function renderBlock(block: DialogBlock): JSX.Element {
	switch (block.kind) {
		case "heading":
			return <h4>{escapeHiddenCharacters(block.text)}</h4>;
		case "text":
			return <p>{escapeHiddenCharacters(block.text)}</p>;
		case "code":
			return (
				<figure>
					{block.label && <figcaption>{escapeHiddenCharacters(block.label)}</figcaption>}
					<pre>{escapeHiddenCharacters(block.text)}</pre>
				</figure>
			);
		case "input":
			return (
				<p>
					{escapeHiddenCharacters(`${block.label} ${block.defaultValue || "____"}`)}
					{block.defaultValue && DEFAULT_MARK}
				</p>
			);
		case "choice":
			return (
				<ul class={block.isMultiple ? "multiple" : undefined}>
					{block.options.map(({ label, isDefault }, index) => (
						<li key={index}>
							{escapeHiddenCharacters(label)}
							{isDefault && DEFAULT_MARK}
						</li>
					))}
				</ul>
			);
	}
}

function AnswerButtons({ card, dialog }: { card: Card; dialog: OpenDialog }): JSX.Element {
	if (!dialog.isAnswerable) return <p class="problem">{NOT_ANSWERABLE_TEXT}</p>;
	const postAnswer = (action: "approve" | "deny") =>
		showActionToast(card.name, postAction(getSessionPath(card, action), { approvalId: dialog.id }), [card]);
	return (
		<div class="answers">
			<ActionButton kind="primary" onClick={() => postAnswer("approve")}>
				Approve
			</ActionButton>
			<ActionButton kind="danger" onClick={() => postAnswer("deny")}>
				Deny
			</ActionButton>
		</div>
	);
}

/** `event` is the record's line, which is shown until the dialogs have loaded. */
export function OpenDialogs({ card, event }: { card: Card; event: LogEventOf<"asking"> }): JSX.Element {
	const container = useRef<HTMLDivElement>(null);
	// Each new dialog and each answer adds a log entry.
	const revision = JSON.stringify([event, card.log.at(-1), useObservable(connectionState)]);
	const { value: dialogs = [], problem } = useJson<OpenDialog[]>(getSessionPath(card, "dialogs"), revision);
	const isLoaded = dialogs.length > 0;
	// The card that a push links to has grown since it was scrolled into view.
	useLayoutEffect(() => {
		if (isLoaded) container.current?.closest("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
	}, [isLoaded]);
	return (
		<div ref={container} class="open-dialogs">
			{formatEvent(isLoaded ? { ...event, text: undefined } : event, Date.now())}
			{problem && <p class="problem">{problem}</p>}
			{/* Keyed by id, so that the buttons of a changed prompt are new elements, and get the click guard. */}
			{dialogs.map(dialog => (
				<section key={dialog.id}>
					{dialog.subagent !== undefined && <p>From subagent {dialog.subagent}</p>}
					{dialog.blocks.map(renderBlock)}
					{isApproval(dialog) ? (
						<AnswerButtons card={card} dialog={dialog} />
					) : (
						<small>{MESSAGE_HINTS[dialog.what]}</small>
					)}
				</section>
			))}
		</div>
	);
}
