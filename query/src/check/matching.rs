//! Tests that analysts ask for: addresses against networks, text in any case, and wildcards.

use std::sync::Arc;

use super::builtins::internal;
use super::findings::Checked;
use super::scope::Checker;
use super::term::{self, Term, comparison, test};
use crate::diagnostic::{Diagnostic, Span};
use crate::functions::{Network, Networks, Scalar};
use crate::program::{Comparison, Expr, ExprKind, Type};

pub const METHODS_OF_TEXT: [&str; 5] =
    ["containsIgnoreCase", "startsWithIgnoreCase", "endsWithIgnoreCase", "like", "likeIgnoreCase"];

const NETWORK: &str = "write an address and the length of its prefix, as in \"192.168.0.0/16\" or \"2001:db8::/32\"";

impl Checker<'_> {
    /// One of [`METHODS_OF_TEXT`].
    pub fn text_match(&mut self, text: Term, method: &str, other: Term, span: Span) -> Checked<Expr> {
        let other = self.coerce(other, &Type::String)?;
        let flags = match method {
            "like" => "(?s)",
            "likeIgnoreCase" => "(?siu)",
            _ => {
                let sides = [text.expr, other].map(|side| folded(internal("#fold", vec![side], span)));
                return Ok(internal(&format!(".{}", method.trim_end_matches("IgnoreCase")), sides.into(), span));
            }
        };
        let pattern = folded(internal("#wildcards", vec![other], span));
        let pattern = folded(internal(".concat", vec![term::text(flags, span), pattern], span));
        self.matches(text, pattern.into(), span)
    }

    /// `inNetwork( address, network, … )`, where each network may also be a list of them.
    pub fn in_network(&mut self, mut arguments: Vec<Term>, span: Span) -> Checked<Expr> {
        if arguments.len() < 2 {
            return Err(Diagnostic::error(span, "`inNetwork` takes an address and one or more networks")
                .with_help("write `inNetwork( ip, \"10.0.0.0/8\", \"fd00::/8\" )`"));
        }
        let address = arguments.remove(0);
        let is_list = *address.ty() == Type::List(Box::new(Type::String));
        let address = match is_list && arguments.iter().all(|network| network.text().is_some()) {
            true => address.expr,
            false => self.coerce(address, &Type::String)?,
        };
        let (mut written, mut tests) = (Vec::new(), Vec::new());
        let spread = |term: Term| match term.expr.kind {
            ExprKind::List(items) => items.into_iter().map(Term::from).collect(),
            _ => vec![term],
        };
        for network in arguments.into_iter().flat_map(spread) {
            if let Some(text) = network.text() {
                written.push(Network::parse(text).ok_or_else(|| not_a_network(network.span()))?);
                continue;
            }
            let is_list = *network.ty() == Type::List(Box::new(Type::String));
            let network = if is_list { network.expr } else { self.coerce(network, &Type::String)? };
            let mut parts = Vec::new();
            if !is_list && network.mentions(|kind| matches!(kind, ExprKind::Read(..))) {
                // As a range, so that a table of networks is searched and not scanned.
                let rank = |name, of: &Expr| internal(name, vec![of.clone()], span);
                for (end, how) in
                    [("#firstAddress", Comparison::LessOrEqual), ("#lastAddress", Comparison::GreaterOrEqual)]
                {
                    parts.push(comparison(how, rank(end, &network), rank("#address", &address), span));
                }
            }
            parts.push(internal("#inNetwork", vec![address.clone(), network], span));
            tests.push(term::all(parts, span));
            self.admit(&tests[tests.len() - 1])?;
        }
        tests.extend(within(&address, written, span));
        Ok(term::any(tests, span))
    }
}

/// The test that `address in ( … )` makes of those of its items that are written as networks.
pub fn in_listed_networks(address: &Term, items: &[Term], span: Span) -> Option<Expr> {
    let networks = items.iter().filter_map(|item| Network::parse(item.text().filter(|text| text.contains('/'))?));
    within(&address.expr, networks.filter(|_| *address.ty() == Type::String).collect(), span)
}

/// An item of `in` that has only the signs of a network, and is none. It could be a version or a date, so it stays text.
pub fn mistyped_network(item: &Term) -> Option<Diagnostic> {
    let text = item.text()?;
    let (address, prefix) = text.split_once('/')?;
    let is_made_of = |text: &str, radix, mark| text.chars().all(|it| it.is_digit(radix) || it == mark);
    let is_like_address = (address.matches('.').count() > 1 && is_made_of(address, 10, '.'))
        || (address.contains("::") && is_made_of(address, 16, ':'));
    (is_like_address && prefix.parse::<u8>().is_ok() && Network::parse(text).is_none()).then(|| {
        Diagnostic::warning(item.span(), "this is not a network, so it is compared as text").with_help(NETWORK)
    })
}

fn within(address: &Expr, networks: Vec<Network>, span: Span) -> Option<Expr> {
    let networks = Some(networks).filter(|networks| !networks.is_empty())?;
    Some(test(ExprKind::Call(Scalar::InNetworks(Arc::new(Networks::new(networks))), vec![address.clone()]), span))
}

fn not_a_network(span: Span) -> Diagnostic {
    Diagnostic::error(span, "this is not a network").with_help(NETWORK)
}

/// The value of a call whose arguments are all written out, or else the call.
fn folded(call: Expr) -> Expr {
    let ExprKind::Call(function, arguments) = &call.kind else { return call };
    let value = |it: &Expr| if let ExprKind::Literal(value) = &it.kind { Some(value.clone()) } else { None };
    match arguments.iter().map(value).collect::<Option<Vec<_>>>() {
        Some(values) => Expr { kind: ExprKind::Literal(function.apply(&values)), ..call },
        None => call,
    }
}
