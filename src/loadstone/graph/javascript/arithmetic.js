// JavaScript's arithmetic on exact decimals. arithmetic.py makes a script call these in place of its operators.

var __arithmetic = (() => {
  const { POWERS, tooLong, isAmbiguous, scaleOf, fractionOf, numberFor, read, approximation, longDigits } = __decimals;
  // The built-in ones, which numbers.js and `start` replace.
  const { abs, max, round } = Math, toNumber = Number, { EPSILON, MAX_SAFE_INTEGER } = Number;
  const MAX_EXPONENT = 200, MAX_SAFE = BigInt(MAX_SAFE_INTEGER);
  // If the script makes none, its BigInts are only the columns' long numbers, and divide as numbers do.
  let makesBigInts = false;

  const isBig = (value) => typeof value === "bigint";
  const isNumeric = (value) => typeof value === "number" || isBig(value);
  const text = (value) => longDigits(value) ?? value;
  const number = (value) => (typeof value === "string" ? read(value) : isBig(value) ? numberFor([value, 1n]) : +value);
  const operand = (value) => (isNumeric(value) ? value : number(value));
  const scaled = (value, scale) => round(value * POWERS[scale]);
  const narrowed = (whole) => (whole > MAX_SAFE || whole < -MAX_SAFE ? whole : toNumber(whole));

  /** `exact` takes both fractions' terms, and gives undefined where there is no exact result. */
  const operation = (native, exact) => (left, right) => {
    const a = operand(left), b = operand(right);
    if (makesBigInts && isBig(a) && isBig(b)) return native(a, b);
    const one = fractionOf(a), other = one && fractionOf(b), result = other && exact(...one, ...other);
    if (!result) return approximation(native(toNumber(a), toNumber(b)));
    return (isBig(a) || isBig(b)) && !(result[0] % result[1]) ? narrowed(result[0] / result[1]) : numberFor(result);
  };

  // A total of decimals keeps the larger denominator, so that it does not grow.
  function sum(p, q, r, s) {
    if (q < s) return sum(r, s, p, q);
    return q % s ? [p * s + r * q, q * s] : [p + r * (q / s), q];
  }

  const quotient = (p, q, r, s) => r && (r < 0n ? [-p * s, -q * r] : [p * s, q * r]);
  const long = {
    add: operation((a, b) => a + b, sum),
    subtract: operation((a, b) => a - b, (p, q, r, s) => sum(p, q, -r, s)),
    multiply: operation((a, b) => a * b, (p, q, r, s) => [p * r, q * s]),
    divide: operation((a, b) => a / b, quotient),
    remainder: operation((a, b) => a % b, (p, q, r, s) => r && [(p * s) % (r * q), q * s]),
    power: operation((a, b) => a ** b, (p, q, r, s) => {
      if (r % s || abs(toNumber(r / s)) > MAX_EXPONENT) return undefined;
      return r < 0n ? quotient(q ** (-r / s), 1n, p ** (-r / s), 1n) : [p ** (r / s), q ** (r / s)];
    }),
  };

  /** Most operands are short enough to be whole numbers in a double at one scale, which spares the fractions. */
  const atOneScale = (native, otherwise) => (a, b) => {
    if (typeof a !== "number" || typeof b !== "number") return otherwise(a, b);
    if ((a | 0) === a && (b | 0) === b) return native(a, b);
    const one = scaleOf(a), other = one < 0 ? one : scaleOf(b), scale = max(one, other);
    if (other < 0) return otherwise(a, b);
    const p = scaled(a, scale), r = scaled(b, scale);
    return abs(p) + abs(r) < 1e15 ? native(p, r) / POWERS[scale] : otherwise(a, b);
  };

  const add = atOneScale((a, b) => a + b, (a, b) => {
    if (typeof a === "string" || typeof b === "string") {
      return (typeof a === "number" ? text(a) : a) + (typeof b === "number" ? text(b) : b);
    }
    // People add this before they round, to make up for an error that decimals do not have.
    if (b === EPSILON) return a;
    return Object(a) === a || Object(b) === b ? a + b : long.add(a, b);
  });

  function shortProduct(a, b) {
    if (typeof a !== "number" || typeof b !== "number") return undefined;
    const one = scaleOf(a), other = one < 0 ? one : scaleOf(b);
    const product = other >= 0 && one + other < POWERS.length ? scaled(a, one) * scaled(b, other) : Infinity;
    return abs(product) < 1e15 ? product / POWERS[one + other] : undefined;
  }

  const multiply = (a, b) => shortProduct(a, b) ?? long.multiply(a, b);
  const divide = (a, b) =>
    typeof a === "number" && typeof b === "number" && shortProduct(a / b, b) === a ? a / b : long.divide(a, b);

  /** Doubles compare as the values that they stand for, unless one stands for two. */
  const comparison = (native) => (a, b) => {
    if (a === b && isAmbiguous(a)) throw tooLong(a);
    const one = typeof a !== typeof b && isNumeric(a) && isNumeric(b) && fractionOf(a), other = one && fractionOf(b);
    return other ? native(one[0] * other[1], other[0] * one[1]) : native(a, b);
  };
  const comparisons = {
    equal: comparison((a, b) => a == b),
    unequal: comparison((a, b) => a != b),
    strictlyEqual: comparison((a, b) => a === b),
    strictlyUnequal: comparison((a, b) => a !== b),
    less: comparison((a, b) => a < b),
    greater: comparison((a, b) => a > b),
    atMost: comparison((a, b) => a <= b),
    atLeast: comparison((a, b) => a >= b),
  };

  /** Of a number, JavaScript takes the last 32 bits, which its double may have lost. */
  function lastBits(value) {
    const fraction = abs(value) > MAX_SAFE_INTEGER && fractionOf(operand(value));
    return fraction ? toNumber(BigInt.asIntN(32, fraction[0] / fraction[1])) : value;
  }

  /** A BigInt has all its bits, so a column's long IDs would be treated otherwise than its short ones. */
  const bitwise = (native) => (a, b) => {
    if (!isBig(a) && !isBig(b)) return native(lastBits(a), lastBits(b));
    if (isBig(a) && isBig(b)) return native(a, b);
    throw new TypeError(`${isBig(a) ? a : b} has over 32 bits. Make both sides BigInts, as in BigInt(id) >> 22n`);
  };
  const and = bitwise((a, b) => a & b), isMask = (value) => typeof value === "number" && value >= 0 && value < 2 ** 31;
  const bits = {
    and: (a, b) => (isBig(a) && isMask(b) ? toNumber(a & BigInt(b)) : and(a, b)),
    or: bitwise((a, b) => a | b),
    xor: bitwise((a, b) => a ^ b),
    shiftLeft: bitwise((a, b) => a << b),
    shiftRight: bitwise((a, b) => a >> b),
    shiftUnsigned: bitwise((a, b) => a >>> b),
  };

  /** A long whole number is a BigInt, as it is when it comes from a column. */
  const literal = (digits) => (/^\d+$/.test(digits) ? narrowed(BigInt(digits)) : read(digits));

  /** For ++ and --. */
  const step = (value, by) => (isBig(value) ? value + BigInt(by) : add(number(value), by));

  // Taking the step back would change an approximation's last digits. It is a stack, since a setter may use ++ too.
  const beforeSteps = [], beforeStep = () => beforeSteps.pop();
  function postfixStep(value, by) {
    const before = isBig(value) ? value : number(value), after = step(before, by);
    beforeSteps.push(before);
    return after;
  }

  /** For an assignment such as `totals[key()] += amount`, whose target may be evaluated only once. */
  function property(object, index) {
    const key = typeof index === "object" ? `${index}` : index, before = object[key];
    return (operate, right) => (object[key] = operate(before, right));
  }

  /** The same for a target that only the script's own `get` and `set` can reach. */
  function reference(part, get, set) {
    const before = get(part);
    return (operate, right) => set(part, operate(before, right));
  }

  function start(scriptMakesBigInts) {
    makesBigInts = scriptMakesBigInts;
    for (const name of ["ceil", "floor", "round", "trunc"]) {
      const native = Math[name];
      Math[name] = (value) => {
        if (isBig(value)) return value;
        const given = number(value), fraction = abs(given) >= 1e14 && fractionOf(given);
        if (!fraction) return native(given);
        const [top, bottom] = fraction;
        return narrowed(top / bottom + BigInt(native(numberFor([top % bottom, bottom], false))));
      };
    }
    for (const name of Object.getOwnPropertyNames(Math).filter((each) => /sin|cos|tan|exp|log|rt|hypot/.test(each))) {
      const native = Math[name];
      Math[name] = (...values) => approximation(native(...values.map((each) => toNumber(each))));
    }
    const ofBigInts = {
      abs: ([value]) => (value < 0 ? -value : value),
      sign: ([value]) => Math.sign(toNumber(value)),
      max: (values) => values.reduce((a, b) => (comparisons.less(a, b) ? b : a)),
      min: (values) => values.reduce((a, b) => (comparisons.less(b, a) ? b : a)),
    };
    for (const [name, own] of Object.entries(ofBigInts)) {
      const native = Math[name];
      Math[name] = (...values) => (values.some(isBig) ? own(values) : native(...values));
    }
    Math.pow = long.power;
    Math.sumPrecise = (values) => [...values].reduce((total, each) => add(total, each), 0);
  }

  const subtract = atOneScale((a, b) => a - b, long.subtract), remainder = atOneScale((a, b) => a % b, long.remainder);
  const operators = { ...comparisons, ...bits, add, subtract, multiply, divide, remainder, power: long.power, step };
  return { ...operators, postfixStep, beforeStep, property, reference, number, text, literal, start };
})();
