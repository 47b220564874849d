/**
 * The one rule by which every page tells a shortcut from text.
 *
 * Somebody is typing from when a field gets the focus, or they press a character that is no
 * shortcut, until they plainly stop: by Escape, a click, Tab, or sending what they wrote. So if
 * their field is taken away, the rest of their sentence is still text, and its spaces press no
 * button. Besides that, no page hears the keys of an input method's composition, or a held Enter.
 */

import { useEffect, useEffectEvent } from "react";
import { store } from "./store";

/** Two characters closer together than this are part of one word. */
const WORD_GAP_MS = 400;
/** Safari ends a composition before it reports the key that did so, which then has only this code. */
const COMPOSING = 229;
const FIELD =
  "textarea, [contenteditable], input:not([type=radio], [type=checkbox], [type=file], [type=range])";
const TAKES_KEYS = `${FIELD}, select, dialog[open] *`;
const WHILE_TYPING = "Shortcuts are off, as you seem to be typing. Press Esc to use them.";

type Action = () => void;
/** An action that cannot be undone is `final`. Its key must stand alone, and not be in a word. */
type Shortcut = Action | { final: Action } | false | undefined;
/** By key, such as "j", "1" or "ctrl+z". `letter` takes every letter, as the start of some text. */
type Shortcuts = Record<string, Shortcut>;

/** Why the last key or tap did nothing. The frame shows it. */
export const pressNote = store<{ text: string } | null>(null);
export const explainPress = (text: string) => pressNote.set({ text });

const listening = new Set<(name: string) => Shortcut>();
/** Where the text is meant to go, even if that has left the page. */
let typedIn: Element | undefined;
let pending: { name: string; timer: number } | undefined;
let lastLetterAt = Number.NEGATIVE_INFINITY;

export const isTyping = () => typedIn !== undefined;

export function stopTyping() {
  typedIn = undefined;
  lastLetterAt = Number.NEGATIVE_INFINITY;
  dropPending();
  pressNote.set(null);
}

export function useShortcuts(shortcuts: Shortcuts) {
  const named = useEffectEvent((name: string) => shortcuts[name]);
  useEffect(() => {
    const find = (name: string) => named(name);
    listening.add(find);
    return () => {
      listening.delete(find);
      dropPending();
    };
  }, []);
}

const shortcutFor = (name: string) => [...listening].map((find) => find(name)).find(Boolean);

function dropPending() {
  clearTimeout(pending?.timer);
  pending = undefined;
}

function noteField() {
  if (document.activeElement?.matches(FIELD)) typedIn = document.activeElement;
}

/** On a keyboard with another alphabet, a key counts as the Latin one in its place. */
export function nameOf({ key, code, ctrlKey, metaKey, shiftKey }: KeyboardEvent) {
  const name = (/^[ -~]*$/.test(key) ? key : code.replace(/^(Key|Digit)/, "")).toLowerCase();
  const isShifted = shiftKey && /^[a-z]$/.test(name);
  return `${ctrlKey || metaKey ? "ctrl+" : ""}${isShifted ? "shift+" : ""}${name}`;
}

function onKeyDown(event: KeyboardEvent) {
  const { key, target, repeat } = event;
  if (!(target instanceof Element)) return;
  const isChord = event.ctrlKey || event.metaKey;
  if (event.isComposing || event.keyCode === COMPOSING || key === "Dead") {
    typedIn = target;
    dropPending();
    event.stopPropagation();
  } else if (key === "Enter") {
    spareButton(event);
    if (!repeat || (target.matches("textarea") && !isChord)) return;
    event.preventDefault();
    event.stopPropagation();
  } else if (key === "Escape" || (key === "Tab" && typedIn?.isConnected)) {
    stopTyping();
  } else if (/^.$/u.test(key) && !event.altKey) {
    if (!target.matches(TAKES_KEYS)) onCharacter(event, target, isChord);
    else if (!isChord) onText(event, target);
    if (key === " ") spareButton(event);
  }
}

/** Text lands on a button after a slip onto Tab, and its next space or Enter would press that. */
function spareButton(event: KeyboardEvent) {
  if (typedIn !== event.target || !typedIn?.matches("button")) return;
  event.preventDefault();
  explainPress(WHILE_TYPING);
}

function onText(event: KeyboardEvent, field: Element) {
  dropPending();
  if (event.key !== " " || field.matches(FIELD)) typedIn = field;
  if (field.matches("header select") && shortcutFor(nameOf(event))) {
    explainPress("The menu has the keys. Press Esc to leave it.");
  }
}

function onCharacter(event: KeyboardEvent, target: Element, isChord: boolean) {
  const name = nameOf(event);
  const isLetter = !isChord && /\p{L}/u.test(event.key);
  const onLetter = isLetter && shortcutFor("letter");
  if (typeof onLetter === "function") return onLetter();
  const shortcut = shortcutFor(name);
  if (shortcut) event.preventDefault();
  if (event.repeat || name === pending?.name || (isChord && !shortcut)) return;

  const isFinal = typeof shortcut === "object";
  const isInWord = pending || (isFinal && event.timeStamp - lastLetterAt < WORD_GAP_MS);
  if (isLetter) lastLetterAt = event.timeStamp;
  // A space presses buttons and scrolls, and a digit may only have missed the options.
  const isMissedOption = /^\d$/.test(name) && shortcutFor("1");
  if (isInWord || !(shortcut || isMissedOption || name === " ")) {
    typedIn ??= target.matches("button") ? target : document.body;
  }
  dropPending();
  if (typedIn) {
    if (shortcut || isInWord) explainPress(WHILE_TYPING);
  } else if (isFinal) {
    pressNote.set(null);
    const act = () => {
      stopTyping();
      shortcut.final();
    };
    pending = { name, timer: window.setTimeout(act, WORD_GAP_MS) };
  } else if (shortcut) {
    pressNote.set(null);
    shortcut();
  } else if (isMissedOption) explainPress(`There is no option ${name}.`);
}

addEventListener("keydown", onKeyDown, true);
addEventListener("pointerdown", stopTyping, true);
addEventListener("focusin", noteField, true);
addEventListener("click", noteField, true);
