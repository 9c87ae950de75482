import java.util.*;
import java.util.function.Supplier;
import java.util.regex.*;

/**
 * Prints generated patterns and what Java 17 makes of them: `java Patterns.java SEED COUNT > patterns.tsv`.
 *
 * A line is a pattern, a replacement and `wrong`, or else for each text: the text, `matches`, `replaceAll` and `split`.
 * A character that is not printable ASCII is written as `~hex;`.
 */
public class Patterns {
    static Random random;
    static boolean isTangle;

    static String pick(String choices) {
        String[] all = choices.split(" ");
        return all[random.nextInt(all.length)].replace('␣', ' ');
    }

    static String some(int least, int most, Supplier<String> one) {
        StringBuilder all = new StringBuilder();
        for (int n = least + random.nextInt(most - least + 1); n > 0; n--) all.append(one.get());
        return all.toString();
    }

    static String named() {
        if (random.nextBoolean()) return pick("\\d \\D \\w \\w \\W \\s \\S \\h \\H \\v \\V \\pL \\PL");
        return pick("\\p{ \\p{ \\P{") + pick("Lower Upper Alpha Digit Alnum Punct Graph Print Blank Cntrl XDigit Space ASCII"
            + " L Lu Ll Lt LC M Mn N Nd P Pc S Z Zl C IsL IsLu IsLatin IsGreek sc=Latn gc=Ll IsAlphabetic IsLowercase IsUpper"
            + " IsTitlecase IsWhite_Space IsPunct IsPrint IsGraph IsHex_Digit IsWord IsAssigned LD L1 javaLowerCase"
            + " javaWhitespace javaLetterOrDigit javaSpaceChar Greek alpha") + "}";
    }

    static String character() {
        return random.nextInt(3) > 0 ? pick("a a a b b A 1 ,") : pick("␣ - _ é É k s i I σ \\n \\r \\t \n \\. \\- \\\\ \\x61"
            + " \\u00e9 \\0141 \\cJ \\e \\x{2028} \\< \\␣ \\Qa.\\E \\Q]\\E \\Q\\E # & ~ ] } : \\é");
    }

    static String set(int depth) {
        Supplier<String> members = () -> some(1, 3, () -> switch (random.nextInt(8)) {
            case 0 -> named();
            case 1, 2 -> pick("a-c A-Z a-z 0-9 Z-a à-ÿ +-- \\n-\\r α-ω b-a - -- ^ ~~ .");
            case 3 -> depth > 0 ? set(depth - 1) : "b";
            default -> character();
        });
        return pick("[ [ [^") + members.get() + (random.nextInt(4) == 0 ? some(1, 2, () -> "&&" + members.get()) : "") + "]";
    }

    static String flags() {
        return pick("i i m m s x U iu iU ms -i i-u U-u -m");
    }

    static String piece(int depth) {
        if (random.nextInt(7) == 0) return pick("^ ^ $ $ $ \\b \\b \\B \\A \\z \\Z (?" + flags() + ")");
        String atom = switch (random.nextInt(12)) {
            case 0 -> pick(". . . \\R");
            case 1, 2 -> named();
            case 3, 4 -> set(1);
            case 5, 6, 7 -> depth == 0 ? "." : pick("( ( ( (?: (?<n> (?" + flags() + ":") + pattern(depth - 1) + ")";
            default -> character();
        };
        return atom + (random.nextInt(5) < 3 ? "" : pick("? * * + + {2} {0,2} {1,} {0} {1,3}") + pick("! ! ! ?").replace("!", ""));
    }

    static String pattern(int depth) {
        String sequence = some(random.nextInt(12) == 0 ? 0 : 1, 3, () -> piece(depth));
        return random.nextInt(5) == 0 ? sequence + "|" + pattern(depth) : sequence;
    }

    /** Of two letters, so that much has to be tried and taken back. */
    static String tangle(int depth) {
        return some(1, 2, () -> (depth > 0 && random.nextBoolean() ? pick("( ( (?:") + tangle(depth - 1) + ")" : pick("a b ."))
            + pick("! ! ! ? * + {2} *? +? {1,2} |").replace("!", ""));
    }

    static String text() {
        if (isTangle) return some(0, 7, () -> pick("a a b"));
        String letters = pick("a␣b a␣b␣A␣1␣,␣_␣+ a␣b␣\n␣\r␣\r\n␣+ a␣é␣É␣\u0301␣_␣+␣\u0663␣\u203f␣σ␣ς␣Σ"
            + " a␣\n␣\u0085␣\u2028␣\u00a0␣\u000b␣\t␣+ k␣K␣s␣ſ␣i␣I␣İ␣ı␣ǅ␣ª a␣-␣.␣]␣&␣#␣~␣\\␣<␣$␣^␣:");
        return some(0, 5, () -> pick(letters).replace('+', ' '));
    }

    static String shown(String text) {
        StringBuilder shown = new StringBuilder();
        text.codePoints().forEach(c -> shown.append(c < ' ' || c >= '~' ? "~%x;".formatted(c) : Character.toString(c)));
        return shown.toString();
    }

    static String answers(Pattern pattern, String replacement, String text) {
        String replaced;
        try {
            replaced = pattern.matcher(text).replaceAll(replacement);
        } catch (IllegalArgumentException | IndexOutOfBoundsException wrong) {
            replaced = "null";
        }
        return String.join("\t", shown(text), "" + pattern.matcher(text).matches(), shown(replaced),
            shown(Arrays.toString(pattern.split(text))));
    }

    public static void main(String[] arguments) {
        random = new Random(Long.parseLong(arguments[0]));
        for (int n = Integer.parseInt(arguments[1]); n > 0; n--) {
            isTangle = n % 5 == 0;
            String written = isTangle ? tangle(2) : random.nextInt(10) == 0
                ? some(1, 6, () -> pick("a b [ ] [^ ( ) (? { } 1 , - & && \\ ^ * + ? | : x Q E ␣ (?x)"))
                : (random.nextInt(3) == 0 ? "(?" + flags() + ")" : "") + pattern(random.nextInt(3));
            String replacement = isTangle ? pick("<$1> <$2> <$2>") : written.contains("(") ? pick("<$0> <$1> <$1> $1$2 $11 $01 ${n} $3$1") : pick("<$0> - \\$ $ $00");
            StringJoiner line = new StringJoiner("\t").add(shown(written)).add(replacement);
            try {
                Pattern pattern = Pattern.compile(written);
                // Few texts match by chance, so two are sought that do.
                for (int texts = 0; texts < 4; texts++) {
                    String text = text();
                    for (int tries = 0; texts < 2 && tries < 200 && !pattern.matcher(text).matches(); tries++) text = text();
                    line.add(answers(pattern, replacement, text));
                }
            } catch (PatternSyntaxException | NullPointerException wrong) {
                line = new StringJoiner("\t").add(shown(written)).add(replacement).add("wrong");
            }
            System.out.println(line);
        }
    }
}
