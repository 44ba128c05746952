// Errors that the user can fix. They are shown as one message, with no stack trace.

export const EXIT_CODES = { failed: 1, usage: 2, missing: 3 } as const;

export class UserError extends Error {
	constructor(
		message: string,
		readonly exitCode: number = EXIT_CODES.failed,
	) {
		super(message);
	}
}

export function getErrorMessage(error: unknown): string {
	return error instanceof Error ? error.message : String(error);
}
