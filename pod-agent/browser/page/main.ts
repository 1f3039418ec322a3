// What the pod-agent calls in each frame. It runs in an isolated world: it shares the page's DOM,
// but the page's scripts can neither see it nor change the built-ins that it uses.

import { aim, boxOf, middleOf, outOfFrame, reveal, whatIsAt } from "./aim.ts";
import { describeForCredential, wasFieldClicked } from "./credentials.ts";
import { Refusal } from "./dom.ts";
import {
  aimOption,
  checkFill,
  checkSelect,
  fileInput,
  focus,
  paste,
  prepareFill,
  prepareSelect,
  tookNoText,
} from "./fields.ts";
import { landing } from "./guard.ts";
import { adoptRoots, markListeners, partsToSearch, takeSuspects, whereToListen } from "./hints.ts";
import { read } from "./read.ts";
import { resolve } from "./refs.ts";
import { typeValue } from "./seal.ts";
import { begin, changed, drawn, settle } from "./settle.ts";
import { observe, stamp } from "./watch.ts";
import { aimWheel, aimWheelAt, wheelTravel } from "./wheel.ts";

const METHODS = {
  ...{
    read,
    stamp,
    resolve,
    whereToListen,
    partsToSearch,
    markListeners,
    takeSuspects,
    adoptRoots,
  },
  ...{ begin, settle, changed, drawn },
  ...{ describeForCredential, wasFieldClicked, typeValue },
  ...{
    aim,
    aimWheel,
    aimWheelAt,
    boxOf,
    landing,
    middleOf,
    outOfFrame,
    reveal,
    whatIsAt,
    wheelTravel,
  },
  ...{
    focus,
    tookNoText,
    prepareFill,
    paste,
    checkFill,
    prepareSelect,
    aimOption,
    checkSelect,
    fileInput,
  },
};

observe(document);

/** A refusal is thrown as a plain string, which sets it apart from a fault. */
export async function invoke(method: keyof typeof METHODS, ...args: unknown[]): Promise<unknown> {
  try {
    return await (METHODS[method] as (...args: unknown[]) => unknown)(...args);
  } catch (error) {
    throw error instanceof Refusal ? error.message.toWellFormed() : error;
  }
}
