// Whether a field still holds the value that it was given, after the page has formatted it. Pure.

/** The numbers that a text can mean. People write both `1,234.5` and `1.234,5`, so `1,234` means either of two. */
function numbersIn(text: string): number[] {
  const bare = text.replace(/[\s'’\p{Sc}%]|^[A-Z]{3} | [A-Z]{3}$/gu, "").replace("−", "-");
  const readings = [
    /^[-+]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?$/.test(bare) && bare.replaceAll(",", ""),
    /^[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?$/.test(bare) &&
      bare.replaceAll(".", "").replace(",", "."),
  ];
  return /\d/.test(bare) ? readings.filter((reading) => reading !== false).map(Number) : [];
}

function isSubsequence(part: string, whole: string): boolean {
  let found = 0;
  for (let index = 0; index < whole.length; index++) found += Number(whole[index] === part[found]);
  return found === part.length;
}

/** A page may group digits, add signs between characters, and change case. Anything else makes another value. */
export function isSameValue(given: string, held: string): boolean {
  const letters = (text: string) => text.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
  const [numbers, heldNumbers] = [numbersIn(given), numbersIn(held)];
  if (numbers.length > 0 && heldNumbers.length > 0) {
    // Long numbers are cards and accounts, which a float cannot tell apart, and a leading zero marks a code.
    const isCode = letters(given).length > 15 || /^0\d/.test(given.trim());
    return isCode
      ? letters(given) === letters(held)
      : heldNumbers.some((number) => numbers.includes(number));
  }
  if (letters(given) !== letters(held)) return false;
  const isGroupedDigits = numbers.length === 0 && /^[\d\s()+./-]+$/.test(given);
  const compact = (text: string) => text.toLowerCase().replace(/\s/g, "");
  return isGroupedDigits || isSubsequence(compact(given), compact(held));
}
