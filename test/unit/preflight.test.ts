import { expect, test } from "vitest";
import { findPreflightRisks } from "../../extension/ui/preflight";
import { DEFAULTS } from "../../settings";

function findRisks(account, unsetRedeemSettings) {
	const usage = { accounts: [{ name: "a", windows: [], ...account }] };
	return findPreflightRisks({ settings: DEFAULTS, settingProblems: [], usage, unsetRedeemSettings });
}

test("an unset redeem setting is a risk only for an account with a saved reset", () => {
	const unsetSettings = ["claudeResets.autoRedeemFable"];
	expect(findRisks({ savedResetCount: 1 }, unsetSettings)).toEqual([expect.stringContaining(unsetSettings[0])]);
	expect(findRisks({ savedResetCount: 1 }, [])).toEqual([]);
	expect(findRisks({ savedResetCount: 0 }, unsetSettings)).toEqual([]);
	expect(findRisks({}, unsetSettings)).toEqual([]);
});
