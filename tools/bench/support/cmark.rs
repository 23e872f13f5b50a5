// usage: cmark ROUNDS FILE...
// Renders Markdown with the crate pulldown-cmark, whose own program reads only standard input.
use pulldown_cmark::{html, Options, Parser};

fn main() {
    let mut arguments = std::env::args().skip(1);
    let rounds: usize = arguments.next().unwrap().parse().unwrap();
    let text: String = arguments.map(|path| std::fs::read_to_string(path).unwrap()).collect();

    for _ in 0..rounds {
        let mut page = String::new();
        html::push_html(&mut page, Parser::new_ext(&text, Options::all()));
        println!("{}", page.len());
    }
}
