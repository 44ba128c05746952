// The wording of open dialogs, for the companion command and the dashboard.

import type { Dialog } from "../session/dialog";
import { escapeCharacter } from "../text";

/** Control and format characters, except for tab, newline and the joiners that scripts and emoji need. */
const HIDDEN_CHARACTERS = /(?![\t\n\u200c]|\u200d)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/** Escapes the characters that could hide or reorder a part of a call. */
export const escapeHiddenCharacters = (text: string): string => text.replace(HIDDEN_CHARACTERS, escapeCharacter);

export const NOT_ANSWERABLE_TEXT = "This can be answered only in omp itself.";

/** What a message does while a dialog of each kind is open. */
export const MESSAGE_HINTS: Record<Dialog["what"], string> = {
	question: "A message closes the question, and becomes your answer.",
	approval: "A message does not answer the approval. It is held until you approve or deny the call.",
	plan: "A message does not answer the plan review. It is held until you approve or deny the plan.",
	redeem: "Answer it in omp itself. A message does not answer it.",
	dialog: "Answer it in omp itself. A message does not answer it.",
};
