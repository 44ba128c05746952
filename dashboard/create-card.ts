// Converts a listed session to the card that the page shows for it.
// The page parses the Markdown, since it shows only some of the cards and log entries.

import { getErrorMessage } from "../errors";
import { formatAttachCommand } from "../launch/tmux";
import { getLogWithCutOff, getTimelineSpans } from "../registry/cut-off";
import { isLive, type ListedSession } from "../registry/list";
import { formatPath } from "../registry/omp-directories";
import { getStall } from "../registry/status";
import { truncateLine, truncateMiddle } from "../text";
import { DAY } from "../time";
import type { Card } from "./model";
import { MAX_MARKDOWN_LENGTH } from "./plain-text";
import { canSendMessage, listAvailableActions } from "./session-actions";
import { readLastAnswer, readPreviewMessages } from "./transcript";

/** How many characters of a stored outcome must match a message for it to be the same answer. */
const ANSWER_PREFIX_LENGTH = 24;

/** The record has only the start of the answer, on one line, so the session file is preferred. */
function readAnswer({ file, result }: ListedSession): string | null {
	if (result?.kind !== "finished" || result.decision.code !== "finished" || !result.decision.text) return null;
	const answer = readLastAnswer(file) ?? "";
	const isSameAnswer = truncateLine(answer).startsWith(result.decision.text.slice(0, ANSWER_PREFIX_LENGTH));
	return isSameAnswer ? truncateMiddle(answer, MAX_MARKDOWN_LENGTH) : null;
}

function readConversationFields(session: ListedSession): Pick<Card, "messages" | "answer"> {
	try {
		return { messages: session.result ? [] : readPreviewMessages(session.file), answer: readAnswer(session) };
	} catch (error) {
		const text = `The session file is unreadable: ${getErrorMessage(error)}`;
		return { messages: [{ id: "unreadable", role: "error", text }], answer: null };
	}
}

export function createCard(session: ListedSession, revision: string, now: number): Card {
	const { id, name, model, state, process, status, result, wait, queued, tmux } = session;
	return {
		...{ id, name, model, state, process, status, result, wait, queued, revision },
		...readConversationFields(session),
		stall: getStall(session),
		displayPath: formatPath(session.cwd),
		spans: getTimelineSpans(session),
		log: getLogWithCutOff(session).filter(({ at }) => at > now - DAY),
		attachCommand: isLive(session) && tmux ? formatAttachCommand(tmux) : null,
		actions: listAvailableActions(session),
		canSend: canSendMessage(session),
	};
}
