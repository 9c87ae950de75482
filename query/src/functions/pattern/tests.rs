use super::*;

fn unescaped(shown: &str) -> String {
    let mut parts = shown.split('~');
    let plain = parts.next().unwrap().to_owned();
    parts.map(|part| part.split_once(';').unwrap()).fold(plain, |text, (code, rest)| {
        format!("{text}{}{rest}", char::from_u32(u32::from_str_radix(code, 16).unwrap()).unwrap())
    })
}

fn replaced(text: &str, pattern: &str, replacement: &str) -> String {
    Regex::compile(pattern, Extent::Parts).unwrap().replace_all(text, replacement).unwrap()
}

#[test]
fn generated_patterns_mean_what_they_do_in_java_or_are_refused() {
    let recorded = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recorded/patterns.tsv");
    let lines = std::fs::read_to_string(std::env::var("WHILST_PATTERNS").as_deref().unwrap_or(recorded)).unwrap();
    let (mut differences, mut valid, mut taken) = (Vec::new(), 0, 0);
    for line in lines.lines() {
        let cells: Vec<String> = line.split('\t').map(unescaped).collect();
        let [written, replacement, answers @ ..] = &cells[..] else { panic!("{line}") };
        let (whole, parts) = (Regex::compile(written, Extent::Whole), Regex::compile(written, Extent::Parts));
        if answers == ["wrong"] {
            differences.extend((whole.is_ok() || parts.is_ok()).then(|| format!("{written:?} is wrong in Java")));
            continue;
        }
        (valid, taken) = (valid + 1, taken + usize::from(whole.is_ok() && parts.is_ok()));
        for [text, matches, replaced, split] in answers.as_chunks().0 {
            let mut compare = |ours: String, java: &String| {
                if ours != *java {
                    differences.push(format!("{written:?} {replacement} on {text:?}: {ours:?}, and in Java {java:?}"));
                }
            };
            whole.iter().for_each(|pattern| compare(pattern.is_match(text).to_string(), matches));
            for needles in whole.iter().map(Regex::needles).filter(|it| !it.is_empty() && matches == "true") {
                let small = |it: &Needle| Needle { text: it.text.to_ascii_lowercase().into(), ..it.clone() };
                compare(needles.iter().any(|it| small(it).is_in(&text.to_ascii_lowercase())).to_string(), matches);
            }
            if let Ok(pattern) = &parts {
                compare(format!("[{}]", pattern.split(text).join(", ")), split);
                match (pattern.check_replacement(replacement), pattern.replace_all(text, replacement)) {
                    (Err(_), None) => {}
                    (_, ours) => compare(ours.unwrap_or_default(), replaced),
                }
            }
        }
    }
    differences.dedup();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(taken * 10 > valid * 8, "only {taken} of {valid} are taken");
}

#[test]
fn what_cannot_mean_the_same_is_refused_with_the_mend() {
    for (written, mend) in [
        ("a++a", "leave out the last `+`"),
        ("[ab]{1,2}+", "leave out the last `+`"),
        ("(?x) a? +", "leave out the last `+`"),
        ("(?>a|ab)c", "write `(?:`"),
        ("(?<!a)b", "`not matches`"),
        (r"(a)\1", "compare them"),
        ("[[:alpha:]]+", r"`\\p{Alpha}`"),
        (r"\p{InGreek}", r"`\\p{IsGreek}`"),
        ("(?P<name>a)", "`<name>`"),
        ("a{,3}", "`{0,3}`"),
        ("a{2}{3}", "nothing to repeat"),
        ("*.exe", "`.*`"),
        (r"C:\Users", "a backslash itself"),
        (r"[\uD800-\uDBFF]", r"`\\x{1F600}`"),
        ("(^|a){2}", "make each turn take a character"),
        ("(){2000000000}", "too large"),
        (&"(".repeat(5000), "64 deep"),
        (&"[".repeat(5000), "64 deep"),
    ] {
        let error = Regex::compile(written, Extent::Whole).unwrap_err();
        assert!(error.contains(mend), "{written}: {error}");
    }
}

#[test]
fn long_counts_of_wide_classes_compile_and_count_characters() {
    for (class, most) in [(r"\p{L}", 64), (".", 1000), (r"[\p{L}\p{N} .'-]", 1000), (r"(?U)\w", 255), ("[^,]", 4096)] {
        let pattern = Regex::compile(&format!("{class}{{1,{most}}}"), Extent::Whole).unwrap();
        for letter in ["e", "é", "𐐀"] {
            assert!(pattern.is_match(&letter.repeat(most)) && !pattern.is_match(&letter.repeat(most + 1)), "{class}");
        }
    }
}

#[test]
fn a_pattern_knows_the_words_that_it_needs() {
    for (written, words, is_plain) in [
        (r"(?is).*\\Cmd\.exe", r"\cmd.exe", true),
        ("(?s)Get.*", "Get", true),
        (".*disk.*", "disk", false),
        ("(?s).*a(?i)b.*", "ab", false),
        ("(?i).*-(enc|decode) [0-9]+ x.*", "enc decode", false),
        ("(abc)+x?", "abc", false),
        ("(abc)*", "", false),
        ("abc|[0-9]", "", false),
    ] {
        let pattern = Regex::compile(written, Extent::Whole).unwrap();
        assert_eq!(Vec::from_iter(pattern.needles().iter().map(|it| &*it.text)).join(" "), words, "{written}");
        assert_eq!(pattern.plain.is_some(), is_plain, "{written}");
        assert!(pattern.fast.get().is_none(), "{written} is compiled before it is needed");
    }
}

#[test]
fn a_replacement_takes_as_many_digits_as_name_a_group() {
    assert_eq!(replaced("abcdefghijk", &"(.)".repeat(11), "$11 $12 $10"), "k a2 j");
    assert_eq!(replaced("ab", "(?<first>.)(.)", r"$11 ${first} \$2 \\"), r"a1 a $2 \");
}

#[test]
fn an_empty_match_never_cuts_a_character_in_two() {
    assert_eq!(replaced("😀é", "", "-"), "-😀-é-");
    assert_eq!(replaced("a😀", r"\uD83D\uDE00", "-"), "a-");
}
