use crate::{Folder, Run, assert_has};

const CLEAN: &str = "\
time_ms,resource,origin,inbound,count,prioritized,duration_ms,error
1000,café,app,true,2,false,1.5,true
2000,db,,false,1,false,0,false
";

const SECONDS: &str = "\
second_ms,resource,origin,pass,block,success,exception,rt_ms,occupied_pass
1000,__total_inbound_traffic__,,2,0,2,2,1.500,0
1000,café,,2,0,2,2,1.500,0
1000,café,app,2,0,2,2,1.500,0
2000,db,,1,0,1,0,0,0
";

fn replay(list: impl AsRef<[u8]>) -> Run {
    let folder = Folder::new().with("calls.CSV", list);
    folder.run("replay calls.CSV --seconds -")
}

#[test]
fn lists_saved_by_spreadsheets_read_like_clean_ones() {
    let quoted = CLEAN.replace(',', "\",\"").replace('\n', "\"\n\"");
    for list in [
        CLEAN.into(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', " , "),
        CLEAN.replace("true", "TRUE").replace("false", "0"),
        CLEAN.replace("time_ms,resource", "Time (ms),RESOURCE"),
        CLEAN.replace('\n', ",,\n,,,,\n\n"),
        CLEAN.replace(",1,false,0,false\n", ""),
        CLEAN.replace(",2,", ",2.0,"),
        format!("sep=,\nMonday's \"calls,,,\n\n{CLEAN}"),
        format!("\"{}", quoted.strip_suffix('"').unwrap()),
        "error,duration_ms,count,resource,time_ms,inbound,origin\n\
         yes,1.5,2,café,1000,,app\n,,,db,2000,no,"
            .into(),
    ] {
        assert_eq!(replay(&list).clean(), SECONDS, "{list}");
    }
}

#[test]
fn utf16_reads_like_utf8() {
    let marked = format!("\u{feff}{CLEAN}");
    let bytes: Vec<_> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(replay(bytes).clean(), SECONDS);
}

#[test]
fn unknown_columns_are_named_and_can_span_lines() {
    let list = "time_ms,resource,duration\n1,a,\"two\n\nlines\"\nbad,a,\n";
    replay(list).warns("ignored the unknown column \"duration\"");
    replay(list).warns("line 5: time_ms \"bad\"");
}

#[test]
fn bad_values_are_reported_with_their_cause() {
    for (row, cause) in [
        (
            &b"1,7E+12;a;;"[..],
            "time_ms \"1,7E+12\" is in scientific notation",
        ),
        (b"-5;a;;", "time_ms \"-5\" is not a plain number"),
        (b"1.234;a;;", "time_ms \"1.234\" could have decimals"),
        (b"17000000000000;a;;", "is not between 1970 and 2112"),
        (b"99999999999999999999;a;;", "is too large"),
        (b";a;;", "time_ms \"\" cannot be empty"),
        (b"1;;;", "resource \"\" cannot be empty"),
        (b"1;caf\xe9;;", "is not UTF-8"),
        (b"1;\"a\n2;b\";;", "runs over several lines"),
        (b"1;a;1,5;", "count \"1,5\" is not a whole number"),
        (b"1;a;4294967296;", "count \"4294967296\" is too large"),
        (b"1;a;;maybe", "error \"maybe\" is neither true nor false"),
        (b"1;a;;;more", "it has more cells than the header"),
    ] {
        let run = replay([b"time_ms;resource;count;error\r\n\r\n1;a\r\n", row].concat());
        assert_has(&run.stderr, "skipped 1 unreadable line\n  line 4: ");
        run.warns(cause);
    }
}

#[test]
fn a_list_that_cannot_be_trusted_is_refused() {
    replay("").fails("it holds no calls");
    replay("time_ms,resource\n").fails("it holds no calls");
    replay("time,resource\n1,a\n").fails("header with the columns time_ms and resource");
    replay("time_ms,resource,Resource\n").fails("line 1: the header has the column resource twice");
    replay("time_ms,resource\nx,a\n").fails("no line is readable\n  line 2");
    for rows_after in [1, 100_000] {
        let rest = "3,c\n".repeat(rows_after);
        let list = format!("time_ms,resource,note\n1,a\n2,b,\"open\n{rest}");
        replay(list).fails("line 3: a quote is not closed");
    }
}

#[test]
fn times_that_look_like_seconds_are_pointed_out() {
    replay("time_ms,resource\n1700000000,a\n").warns("looks like Unix time in seconds");
    replay("time_ms,resource\n1700000000000,a\n").clean();
}
